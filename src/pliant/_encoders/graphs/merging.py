"""Token merging: tokens that are much alike become one, so that later layers have less to do (Bolya et al., 2023)."""

from dataclasses import dataclass

import numpy as np

from pliant._encoders.graphs.layers import Node, floats, integers, ops, reshape

_MIN_LENGTH = 1e-12


@dataclass(frozen=True)
class Tokens:
    """`values` (n, count, d), and how many patches each stands for, (n, count, 1), or None if all stand for one."""

    values: Node
    count: int
    sizes: Node | None = None

    @property
    def log_sizes(self) -> Node | None:
        """What to add to a token's attention logits, so that it counts as much as all of its patches would."""
        return None if self.sizes is None else ops.log(self.sizes)


def merge(tokens: Tokens, keys: Node, removed: int) -> Tokens:
    """Return the tokens with `removed` fewer. `keys` (n, count, k) say what each token shows.

    Each odd token finds the even one whose key is nearest to its own. The odd tokens with the nearest matches are
    averaged into them. The even tokens stay first and in order, so a class token keeps its place.
    """
    even = np.arange(0, tokens.count, 2)
    odd = np.arange(1, tokens.count, 2)
    directions = ops.normalize_l2(keys, integers([-1]), _MIN_LENGTH, "max")
    cosines = ops.matmul(_rows(directions, odd), _rows(directions, even), False, True)  # (n, odd, even)
    best_cosines, partners = ops.topk(cosines, integers(1), -1, "max", "value").outputs()
    order = ops.topk(reshape(best_cosines, 0, -1), integers(len(odd)), -1, "max", "value", stable=True).output(1)
    merged, kept = ops.variadic_split(order, integers(1), integers([removed, -1])).outputs()

    # (n, removed, even), with a 1 where a merged token meets its partner.
    own_partners = ops.gather(reshape(partners, 0, -1), merged, integers(1), batch_dims=1)
    assignment = ops.one_hot(own_partners, integers(len(even)), floats(1), floats(0), -1)

    def add_up(x: Node) -> Node:
        odd_rows = _rows(x, odd)
        arriving = ops.matmul(assignment, ops.gather(odd_rows, merged, integers(1), batch_dims=1), True, False)
        staying = ops.gather(odd_rows, kept, integers(1), batch_dims=1)
        return ops.concat([ops.add(_rows(x, even), arriving), staying], 1)

    sizes = tokens.sizes
    if sizes is None:
        sizes = ops.broadcast(floats(1), ops.shape_of(ops.gather(keys, integers([0]), integers(2))))
    new_sizes = add_up(sizes)
    means = ops.divide(add_up(ops.multiply(tokens.values, sizes)), new_sizes)
    return Tokens(means, tokens.count - removed, new_sizes)


def _rows(x: Node, positions: np.ndarray) -> Node:
    return ops.gather(x, integers(positions), integers(1))
