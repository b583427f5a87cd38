"""The vote among a query's neighbours."""

import numpy as np

from pliant._studies.arithmetic.run import majority


def test_a_tied_vote_goes_to_the_best_ranked_neighbour():
    neighbour_classes = np.array([[2, 1, 1, 2, 0], [0, 1, 1, 2, 2], [3, 1, 2, 2, 2]])
    assert majority(neighbour_classes).tolist() == [2, 1, 2]
