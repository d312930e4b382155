"""tf.contrib.learn.preprocessing: documents as rows of word ids."""

import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfmigrate_compat.data.mnist import write_whole

__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]

# Acronyms and the parts of CamelCase are words of their own.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w\-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(_WORD.findall, iterator)


class CategoricalVocabulary:
    """Ids in order of first appearance; 0 is the unknown word. Scripts read `_mapping` and `_reverse_mapping`."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._freq: Counter[Any] = Counter()
        self._freeze = False
        self._number([unknown_token])

    def _number(self, categories: list[Any]) -> None:
        self._reverse_mapping = categories
        self._mapping = {category: index for index, category in enumerate(categories)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if not self._freeze and category not in self._mapping:
            self._mapping[category] = len(self)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep what was seen strictly between the two counts, and renumber it, the commonest first."""
        limit = max_frequency if max_frequency > 0 else float("inf")
        self._freq = Counter({word: count for word, count in self._freq.items() if min_frequency < count < limit})
        ranked = sorted(self._freq, key=lambda word: (-self._freq[word], isinstance(word, str), word))
        self._number([self._reverse_mapping[0], *ranked])

    def reverse(self, class_id: int) -> Any:
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[str]], Iterable[Iterable[str]]] | None = None,
    ) -> None:
        self.max_document_length = max_document_length
        self.min_frequency = min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: Any = None) -> Self:
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[np.ndarray]:
        for words in self._tokenizer(raw_documents):
            ids = [self.vocabulary_.get(word) for word in list(words)[: self.max_document_length]]
            yield np.array(ids + [0] * (self.max_document_length - len(ids)), np.int64)

    def fit_transform(self, raw_documents: Iterable[str], unused_y: Any = None) -> Iterator[np.ndarray]:
        return self.fit(raw_documents).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: str) -> None:
        write_whole(Path(filename), pickle.dumps(self))

    @classmethod
    def restore(cls, filename: str) -> "VocabularyProcessor":
        with open(filename, "rb") as file:
            return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    """Also reads the vocabularies that old TensorFlow saved."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(__name__ if module.startswith("tensorflow.contrib.learn") else module, name)
