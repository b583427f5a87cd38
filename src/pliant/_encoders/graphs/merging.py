"""Token merging: tokens that are much alike become one, so that later layers have less to do (Bolya et al., 2023)."""

from dataclasses import dataclass

from pliant._encoders.graphs.layers import Node, floats, integers, one_hot, ops, reshape, sliced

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
    even_count = (tokens.count + 1) // 2
    odd_count = tokens.count // 2
    directions = ops.normalize_l2(keys, integers([-1]), _MIN_LENGTH, "max")
    cosines = ops.matmul(_odd(directions), _even(directions), False, True)  # (n, odd, even)
    best_cosines, partners = ops.topk(cosines, integers(1), -1, "max", "value").outputs()
    order = ops.topk(reshape(best_cosines, 0, -1), integers(odd_count), -1, "max", "value", stable=True).output(1)

    # A product with one of these picks the odd tokens that are merged, (n, removed, odd), or those that are kept.
    merged, kept = ops.variadic_split(one_hot(order, odd_count), integers(1), integers([removed, -1])).outputs()
    destinations = ops.matmul(merged, one_hot(reshape(partners, 0, -1), even_count), False, False)  # (n, removed, even)

    def add_up(x: Node) -> Node:
        odd = _odd(x)
        arriving = ops.matmul(destinations, ops.matmul(merged, odd, False, False), True, False)
        return ops.concat([ops.add(_even(x), arriving), ops.matmul(kept, odd, False, False)], 1)

    sizes = tokens.sizes
    if sizes is None:
        sizes = ops.broadcast(floats(1), ops.shape_of(sliced(keys, 2, stop=1)))
    new_sizes = add_up(sizes)
    means = ops.divide(add_up(ops.multiply(tokens.values, sizes)), new_sizes)
    return Tokens(means, tokens.count - removed, new_sizes)


def _even(tokens: Node) -> Node:
    return sliced(tokens, 1, step=2)


def _odd(tokens: Node) -> Node:
    return sliced(tokens, 1, start=1, step=2)
