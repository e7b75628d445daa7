"""Growing a collection batch by batch in less than quadratic time."""

from collections.abc import Callable, Sequence


def append_and_merge[Part](
    parts: Sequence[Part],
    new_part: Part,
    get_size: Callable[[Part], int],
    merge: Callable[[Sequence[Part]], Part],
) -> tuple[Part, ...]:
    """Append `new_part`, merged with the preceding parts that are at most twice its size.

    Sizes then decrease geometrically, so the number of parts and of merges is logarithmic.
    """
    n_kept, merged_size = len(parts), get_size(new_part)
    while n_kept and get_size(parts[n_kept - 1]) <= 2 * merged_size:
        n_kept -= 1
        merged_size += get_size(parts[n_kept])
    if n_kept == len(parts):
        return (*parts, new_part)
    return (*parts[:n_kept], merge([*parts[n_kept:], new_part]))
