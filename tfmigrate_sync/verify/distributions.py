"""Whether two arrays of random initial values can come from the same initializer."""

import numpy as np

SCALE = 0.02  # the generations of one initializer correct for truncation with slightly different constants
SIGMAS = 6
KOLMOGOROV = 2.9  # a chance of one in ten million
FEWEST = 20  # below this, only the same draws or a constant can tell
FEWEST_IN_ORDER = 11  # by chance, so many fall into one order once in forty million times
SAMPLE = 200_000


def contrast(ours: np.ndarray, theirs: np.ndarray, same_draws: bool = False) -> str | None:
    """How the conversion's values differ from the original's: empty if they do not, None if they are too few to say.

    With `same_draws`, both are known to be made from the same uniform numbers, so that even one value tells.
    """
    ours, theirs = (array.ravel()[:: array.size // SAMPLE + 1].astype(float) for array in (ours, theirs))
    count, spread, their_spread = ours.size, ours.std(), theirs.std()
    summary = (
        f"the initial values have mean {theirs.mean():.3g} and standard deviation {their_spread:.3g}, "
        f"where the original's have {ours.mean():.3g} and {spread:.3g}"
    )
    if same_draws and np.abs(theirs - ours).max() > SCALE * np.abs(ours).max():
        place = np.abs(theirs - ours).argmax()
        return (
            f"the same random draw gives {theirs[place]:.3g}, where the original's initializer gives {ours[place]:.3g}"
        )
    if not spread:  # one draw is all but never a whole number
        return summary if (ours % 1).all() and not (theirs % 1).any() else None
    if not their_spread > 0:
        return summary
    shift, stretch = abs(theirs.mean() - ours.mean()) / spread, abs(np.log(their_spread / spread))
    # Both programs get the same draws, so the same op leaves only scale and shift to differ, without any chance.
    if count >= 4 and np.corrcoef(ours, theirs)[0, 1] > 1 - 1e-9:
        return summary if max(shift, stretch) > SCALE else ""
    steps = np.diff(theirs[ours.argsort()])
    is_in_order = np.count_nonzero(steps) + 1 >= FEWEST_IN_ORDER and steps.min() > -1e-4 * their_spread
    if is_in_order and np.abs(theirs - ours).max() > SCALE * np.abs(ours - ours.mean()).max():
        return f"{summary}; they come from another kind of distribution"
    if count < FEWEST:
        return None
    both = np.concatenate([ours, theirs])
    gap = np.abs(np.searchsorted(np.sort(ours), both, "right") - np.searchsorted(np.sort(theirs), both, "right")).max()
    differs = (
        shift > SCALE + SIGMAS * np.sqrt(2 / count) * max(1, their_spread / spread)
        or stretch > SCALE + SIGMAS * np.sqrt(1 / count)
        or gap / count > SCALE / 2 + KOLMOGOROV * np.sqrt(2 / count)
    )
    return summary if differs else ""
