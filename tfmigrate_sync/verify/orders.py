"""Other ways to pair weights that only their order of creation tells apart.

Random weights of one shape start from any draws, so a conversion that agrees under some pairing is right.
"""

import math
from itertools import permutations, product

MOST = 5  # each costs a run

Exchanges = tuple[tuple[str, str], ...]


def others(groups: list[list[str]]) -> list[Exchanges]:
    """All of them if they are few. Otherwise rotations, as when two networks are built the other way round."""
    if math.prod(math.factorial(len(group)) for group in groups) <= MOST + 1:
        orders = [list(map(list, order)) for order in product(*map(permutations, groups))]
    else:
        shares = 1 / 2, 1 / 3, 2 / 3
        orders = [[_rotated(group, round(share * len(group))) for group in groups] for share in shares]
    found = (
        tuple(
            (old, new) for pair in zip(groups, order, strict=True) for old, new in zip(*pair, strict=True) if old != new
        )
        for order in orders
    )
    return [each for each in dict.fromkeys(found) if each]


def _rotated(group: list[str], places: int) -> list[str]:
    return group[places:] + group[:places]
