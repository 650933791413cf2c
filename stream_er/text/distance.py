"""Edit distance and substring search inside kernels, where rapidfuzz cannot be called."""

import numpy as np

from stream_er.compiled import Array, kernel

MASKS = 512


@kernel
def edits(chars: Array, a: int, a_end: int, b: int, b_end: int, masks: Array) -> int:
    """Insertions, deletions, substitutions and swaps of neighbours, by Hyyrö's bit-parallel method.

    `masks` is scratch space: `MASKS` zeros, left as found.
    """
    while a < a_end and b < b_end and chars[a] == chars[b]:
        a, b = a + 1, b + 1
    while a < a_end and b < b_end and chars[a_end - 1] == chars[b_end - 1]:
        a_end, b_end = a_end - 1, b_end - 1
    length = a_end - a
    if length == 0 or b == b_end or length > 64:
        return max(length, b_end - b)
    one = np.uint64(1)
    for at in range(length):
        masks[_slot(chars[a + at])] |= one << np.uint64(at)
    top, distance = one << np.uint64(length - 1), length
    rising, falling, diagonal, previous = ~np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(0)
    for at in range(b, b_end):
        same = masks[_slot(chars[at])]
        swapped = ((~diagonal & same) << one) & previous
        diagonal = (((same & rising) + rising) ^ rising) | same | falling | swapped
        up, down = falling | ~(diagonal | rising), diagonal & rising
        distance += int((up & top) != 0) - int((down & top) != 0)
        up, down = (up << one) | one, down << one
        rising, falling, previous = down | ~(diagonal | up), up & diagonal, same
    for at in range(a, a_end):
        masks[_slot(chars[at])] = 0
    return distance


@kernel
def _slot(char: int) -> int:
    """Distinct within ASCII and within any one script's block of 256."""
    return char if char < 0x100 else 0x100 | ((char ^ (char >> 8)) & 0xFF)


@kernel
def common_prefix(chars: Array, a: int, a_end: int, b: int, b_end: int) -> int:
    length = 0
    while a + length < a_end and b + length < b_end and chars[a + length] == chars[b + length]:
        length += 1
    return length


@kernel
def find(chars: Array, part: int, part_end: int, start: int, end: int) -> int:
    """Where one stretch of characters first stands inside another, or -1."""
    length = part_end - part
    first, last = chars[part], chars[part_end - 1]
    for at in range(start, end - length + 1):
        # With both ends tested at once, the branch is seldom taken, and so well predicted.
        if (chars[at] ^ first) | (chars[at + length - 1] ^ last):
            continue
        if common_prefix(chars, part, part_end, at, end) == length:
            return at
    return -1
