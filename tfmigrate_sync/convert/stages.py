"""The order in which rules apply. Rules of one stage do not depend on each other."""

from enum import IntEnum, auto


class Stage(IntEnum):
    ROLES = auto()  # leaves only the code that workers run
    BLOCKS = auto()  # brings the statements that build the graph to one level
    CHOICES = auto()  # the model is known from here on
    INPUTS = auto()
    STEPS = auto()
    LOOPS = auto()
    PLUMBING = auto()
    CALLS = auto()  # calls of TensorFlow that need more than a new name
    NAMES = auto()  # all the others
    ONCE = auto()
    DEAD_CODE = auto()
    ASSEMBLY = auto()
    STRATEGY = auto()
