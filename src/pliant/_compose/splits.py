"""Making a compositional split."""

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Ints
from pliant._compose.design import distinct, groups


def split_codes(codes: Ints, unseen: float, held_out: float, seed: int) -> NDArray[np.str_]:
    """'train', 'val' or 'test' for each row. `compositional_split` describes it."""
    if not (0 < unseen < 1 and 0 < held_out < 1):
        raise PliantError(f"The shares unseen and held_out must lie between 0 and 1, not {unseen} and {held_out}.")
    rng = np.random.default_rng(seed)
    observed, group = distinct(codes)
    support = np.bincount(observed.ravel())
    hidden: list[int] = []
    for place in rng.permutation(len(observed)).tolist():
        if len(hidden) < max(round(unseen * len(observed)), 2) and (support[observed[place]] > 1).all():
            support[observed[place]] -= 1
            hidden.append(place)
    if not hidden:
        raise PliantError(
            "No combination can be held out without losing a primitive from training. "
            "It takes two or more factors whose values occur in several combinations."
        )
    homes = {place: ("test", "val")[turn % 2] for turn, place in enumerate(hidden)}
    splits, turn = np.full(len(codes), "train"), 0
    for place, rows in groups(group):
        if place in homes:
            splits[rows] = homes[place]
            continue
        for row in rng.permutation(rows)[: min(max(round(held_out * len(rows)), 1), len(rows) - 1)]:
            splits[row], turn = ("test", "val")[turn % 2], turn + 1
    return splits
