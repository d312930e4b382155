"""Makes the candidate samplers of `nce_loss` and its kin draw through the random ops that both programs share."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from tensorflow.python.framework import dtypes
from tensorflow.python.ops import array_ops, gen_random_ops, math_ops, nn_ops
from tensorflow.python.ops import gen_candidate_sampling_ops as samplers

Given = dict[str, Any]  # a sampler's arguments


def share() -> None:
    for name, weights in (
        ("uniform", lambda given: np.ones(given["range_max"])),
        ("log_uniform", lambda given: np.log1p(1 / np.arange(1, given["range_max"] + 1))),
        ("fixed_unigram", _unigram_weights),
    ):
        sampler = f"{name}_candidate_sampler"
        setattr(samplers, sampler, _shared(getattr(samplers, sampler), weights))


def _unigram_weights(given: Given) -> np.ndarray | None:
    if given.get("vocab_file") or given.get("num_shards", 1) != 1:
        return None
    return np.r_[np.zeros(given.get("num_reserved_ids", 0)), np.power(given["unigrams"], given.get("distortion", 1.0))]


def _shared(sampler: Callable[..., Any], weights_for: Callable[[Given], np.ndarray | None]) -> Callable[..., Any]:
    @wraps(sampler)
    def sample(*arguments: Any, **keywords: Any) -> Any:
        given = signature(sampler).bind(*arguments, **keywords).arguments
        if (weights := weights_for(given)) is None:
            return sampler(*arguments, **keywords)
        chances, count = (weights / weights.sum()).astype(np.float32), given["num_sampled"]
        if given["unique"]:  # the first to finish, of waits that are exponential at these rates
            draws = gen_random_ops.random_uniform([chances.size], dtypes.float32)
            sampled = nn_ops.top_k(math_ops.log(draws) / chances, count).indices
            expected = -np.expm1(count * np.log1p(-chances))
        else:
            draws = gen_random_ops.random_uniform([count], dtypes.float32)
            sampled = array_ops.searchsorted(np.cumsum(chances)[:-1], draws, side="right")
            expected = count * chances
        counts = (array_ops.gather(expected, classes) for classes in (given["true_classes"], sampled))
        return math_ops.cast(sampled, dtypes.int64), *counts

    return sample
