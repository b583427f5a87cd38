"""Making a compositional split, in which some combinations are unseen but every primitive occurs in training."""

from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from pliant._base.errors import PliantError
from pliant._base.vectors import Ints
from pliant._compose.design import group_indices, unique_rows

_EVALUATION_SPLITS = ("test", "val")  # whatever is held out goes to these in turn
_MIN_UNSEEN = 2  # combinations to aim for, so that each of those splits gets one


def split_codes(codes: Ints, unseen: float, held_out: float, seed: int) -> NDArray[np.str_]:
    """Return 'train', 'val' or 'test' for each row of `codes`.

    The share `unseen` of the combinations is kept out of training altogether. Of each other combination, the share
    `held_out` of the images is kept out: at least one image, as long as another stays in training.
    """
    if not (0 < unseen < 1 and 0 < held_out < 1):
        raise PliantError(f"The shares unseen and held_out must lie between 0 and 1, not {unseen} and {held_out}.")
    rng = np.random.default_rng(seed)
    observed, combination_indices = unique_rows(codes)
    unseen_combinations = _choose_unseen(observed, unseen, rng)
    split_of_unseen = dict(zip(unseen_combinations, cycle(_EVALUATION_SPLITS)))

    splits = np.full(len(codes), "train")
    next_splits = cycle(_EVALUATION_SPLITS)
    for combination, rows in group_indices(combination_indices):
        if combination in split_of_unseen:
            splits[rows] = split_of_unseen[combination]
            continue
        wanted = max(round(held_out * len(rows)), 1)
        count = min(wanted, len(rows) - 1)
        for row in rng.permutation(rows)[:count]:
            splits[row] = next(next_splits)
    return splits


def _choose_unseen(observed: Ints, share: float, rng: np.random.Generator) -> list[int]:
    """Return the indices of a random `share` of the combinations, or of fewer if training would lose a primitive."""
    wanted = max(round(share * len(observed)), _MIN_UNSEEN)
    support = np.bincount(observed.ravel())  # for each primitive, the combinations in training that hold it
    chosen: list[int] = []
    for index in rng.permutation(len(observed)).tolist():
        primitives = observed[index]
        if len(chosen) < wanted and (support[primitives] > 1).all():
            support[primitives] -= 1
            chosen.append(index)
    if not chosen:
        raise PliantError(
            "No combination can be held out without losing a primitive from training. "
            "Use two or more factors whose values occur in several combinations."
        )
    return chosen
