"""The names by which a model's function tells training from evaluation, also where no Estimator calls it."""

__all__ = ["ModeKeys"]


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    PREDICT = INFER = "infer"
