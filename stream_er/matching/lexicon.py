"""What a model knows of attributes and words, in the form that kernels read."""

from typing import NamedTuple, get_args

import numpy as np

from stream_er.arrays import look_up
from stream_er.compiled import Array, hash_chars, kernel, mix
from stream_er.settings import Kind

KINDS: tuple[Kind, ...] = get_args(Kind)
NAME, TEXT, CODE, PHONE, DATE, NUMBER, EMAIL, CATEGORY = range(len(KINDS))

# A *slot* is an attribute's row in the model's tables. The first two are not attributes.
WHOLE_RECORD, UNSEEN, FIRST_SLOT = 0, 1, 2
SLOT = np.dtype([
    ("attribute", "u4"), ("kind", "u1"), ("log_total", "f4"), ("own_share", "f4"), ("personal", "?"), ("decisive", "?"),
    ("serial", "?"), ("coded", "?"),
], align=True)  # fmt: skip

# A word's entry in `Lexicon.counts` is the log of its count in steps of `LOG_STEP`, shifted past these flags.
LOG_STEP = 1 / 1024
IN_VOCABULARY, PLACEHOLDER, COUNT_SHIFT = 1, 2, 2
SHORTEST_RESPELT, LONGEST_RESPELT = 3, 20


class Lexicon(NamedTuple):
    breadth: float
    """The mean number of values in a record."""
    slots: Array
    columns: Array
    """Column hash -> slot << 8 | place. Columns that share a slot are joined in the order of their places."""
    counts: Array
    """mix(attribute, word or whole value) -> count and flags."""
    spellings: Array
    """mix(attribute, a vocabulary word, whole or less one letter) -> the word."""
    cplus: Array
    """`word_pair` -> 1."""


@kernel
def word_pair(attribute: int, a: int, b: int) -> int:
    return mix(mix(attribute, min(a, b)), max(a, b))


@kernel
def usual_spelling(lexicon: Lexicon, attribute: int, chars: Array, start: int, end: int) -> tuple[int, int]:
    """The most frequent vocabulary word about one edit away, and its log count; zeros if there is none."""
    best, best_count = 0, 0
    if SHORTEST_RESPELT <= end - start <= LONGEST_RESPELT:
        for skipped in range(start - 1, end):
            word = look_up(lexicon.spellings, mix(attribute, hash_chars(chars, start, end, skipped)))
            if word and word != best:
                count = look_up(lexicon.counts, mix(attribute, word)) >> COUNT_SHIFT
                if count > best_count:
                    best, best_count = word, count
    return best, best_count
