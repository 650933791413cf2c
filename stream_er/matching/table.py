"""Profiles unpacked into flat arrays and weighed by a model: the form in which records are keyed and compared.

*Rarity* is in nats: minus the log of the chance that a stranger holds the same word or value.
"""

import math
from collections.abc import Sequence
from operator import add
from typing import NamedTuple

import numpy as np

from stream_er.arrays import look_up
from stream_er.compiled import LOW, Array, Item, hash_chars, inlined, kernel, mix
from stream_er.matching.lexicon import (
    COUNT_SHIFT,
    IN_VOCABULARY,
    LOG_STEP,
    PLACEHOLDER,
    UNSEEN,
    Lexicon,
    usual_spelling,
)
from stream_er.text.profile import RECORD_HEAD, VALUE_HEAD
from stream_er.text.sound import sound_code
from stream_er.threads import in_threads, thread_count

# A word's flags
VOCABULARY, HAS_DIGIT, HAS_LETTER, ARABIC, LATIN, SERIAL = 1, 2, 4, 8, 16, 32
_LOG_TWO = math.log(2)
_UNITS_PER_THREAD = 200_000
MOST_VALUES = 256
"""Of one record. Later ones are kept, but not compared."""

WORD = np.dtype([
    ("hash", "u4"), ("spelling", "u4"), ("sound", "u4"), ("letters", "u4"), ("start", "i4"), ("length", "i2"),
    ("flags", "u1"), ("level", "u1"), ("rarity", "f4"), ("spelling_rarity", "f4"), ("credit", "f4"),
], align=True)  # fmt: skip
"""`letters` has a bit for each letter. `level` and `credit` are scratch space for the comparison in hand."""
VALUE = np.dtype([
    ("attribute", "u4"), ("hash", "u4"), ("id", "u4"), ("stem", "u4"), ("start", "i4"), ("end", "i4"),
    ("word", "i4"), ("word_end", "i4"), ("rarity", "f4"), ("slot", "i2"), ("shape", "u1"),
], align=True)  # fmt: skip
"""`id` mixes the attribute with the hash of the text."""
ROW = np.dtype([
    ("value", "i4"), ("value_end", "i4"), ("word", "i4"), ("word_end", "i4"), ("source", "u4"), ("key", "u4"),
    ("content", "u4"), ("bloom", "u8"),
], align=True)  # fmt: skip
"""`key` and `content` are hashes. They break ties, so that nothing depends on the order of arrival."""


class Table(NamedTuple):
    rows: Array
    values: Array
    """A row's values are sorted by attribute. A placeholder has no words, and counts as missing."""
    words: Array
    """A value's words are sorted by hash."""
    chars: Array
    """The values' text, without spaces."""


_Place = tuple[int, ...]
"""A position in each of a table's four arrays."""
_EMPTY = Table(np.empty(0, ROW), np.empty(0, VALUE), np.empty(0, WORD), np.empty(0, np.uint16))


def tabulate(profiles: Sequence[bytes | memoryview], lexicon: Lexicon) -> Table:
    return tabulate_joined(b"".join(profiles), np.fromiter(map(len, profiles), np.int64, len(profiles)), lexicon)


def tabulate_joined(profiles: bytes | bytearray, lengths: Array, lexicon: Lexicon, base: Table = _EMPTY) -> Table:
    """A new table: the rows of `base`, then one for each profile."""
    units = np.frombuffer(memoryview(profiles).toreadonly(), np.uint16)  # or the kernels would be compiled twice
    parts, places = _divide(units, lengths, tuple(map(len, base)))
    table = Table(*(np.empty(size, old.dtype) for old, size in zip(base, places.pop(), strict=True)))
    for old, new in zip(base, table, strict=True) if len(base.rows) else ():
        new[: len(old)].view(np.uint8)[:] = old.view(np.uint8)  # numpy copies structures field by field
    ends = places.copy()

    def fill(number: int) -> None:
        ends[number] = _fill(*parts[number], lexicon, table, places[number], np.empty((MOST_VALUES, 2), np.int64))

    in_threads(fill, len(parts))
    filled = ends[0]
    for start, end in zip(places[1:], ends[1:], strict=True):
        filled = end if start == filled else _close_up(table, start, end, filled)
    return Table(table.rows, table.values[: filled[1]], table.words[: filled[2]], table.chars[: filled[3]])


def _divide(units: Array, lengths: Array, start: _Place) -> tuple[list[tuple[Array, Array]], list[_Place]]:
    """The units and lengths for each thread, and the places in the table between which those will fit."""
    threads = thread_count(len(units), _UNITS_PER_THREAD)
    parts, places = [], [start]
    for number in range(threads):
        own = lengths[len(lengths) * number // threads : len(lengths) * (number + 1) // threads]
        size, *most = _measure(units, own)
        parts.append((units[:size], own))
        places.append(tuple(map(add, places[-1], (len(own), *most))))
        units = units[size:]
    return parts, places


def value_rows(table: Table) -> Array:
    """The row of each value. Rows may have been put in another order than their values."""
    rows = table.rows["value"].argsort(kind="stable")
    return rows.repeat((table.rows["value_end"] - table.rows["value"])[rows])


def word_values(table: Table) -> Array:
    """The value of each word."""
    return np.arange(len(table.values)).repeat(table.values["word_end"] - table.values["word"])


@inlined
def letter_bit(char: int) -> int:
    return 1 << ((char + (char >> 5)) & 31)


@kernel
def _measure(units: Array, lengths: Array) -> tuple[int, int, int, int]:
    """The units that these profiles take, and the most values, words and characters that they give."""
    values = words = end = 0
    for length in lengths:
        at, end = end + RECORD_HEAD, end + length // 2
        while at < end:
            text, at = at + VALUE_HEAD, at + VALUE_HEAD + units[at + 5]
            values, words = values + 1, words + 1
            for unit in units[text:at]:
                words += unit == 32
    return end, values, words, end - RECORD_HEAD * len(lengths) - VALUE_HEAD * values - (words - values)


@kernel
def _read_hash(units: Array, at: int) -> int:
    return np.int64(units[at]) | np.int64(units[at + 1]) << 16  # type: ignore[return-value]


@kernel
def _fill(units: Array, lengths: Array, lexicon: Lexicon, table: Table, filled: _Place, order: Array) -> _Place:
    (rows, values, words, chars), end = filled, 0
    for number in range(len(lengths)):
        row = table.rows[rows + number]
        start, end = end, end + lengths[number] // 2
        row.source, row.key = _read_hash(units, start), _read_hash(units, start + 2)
        row.value, row.word, row.content, row.bloom = values, words, 0, 0
        count = _sort_values(units, start + RECORD_HEAD, end, lexicon, order)
        at = 0
        while at < count:
            value = table.values[values]
            head = order[at, 1]
            value.attribute, value.slot = order[at, 0] >> 8, look_up(lexicon.columns, _read_hash(units, head)) >> 8
            value.slot = value.slot or UNSEEN
            value.stem, value.shape = mix(value.attribute, _read_hash(units, head + 2)), units[head + 4]
            value.start, value.end, value.word, value.word_end = chars, chars, words, words
            _add_words(units, head, lexicon, table, value)
            at += 1
            while at < count and order[at, 0] >> 8 == value.attribute and order[at, 0] != order[at - 1, 0]:
                _add_words(units, order[at, 1], lexicon, table, value)
                at += 1
            _weigh_value(lexicon, table, value)
            values, words, chars = values + 1, value.word_end, value.end
            row.content = (np.int64(row.content) + value.id) & LOW
        row.value_end, row.word_end = values, words
        for word in table.words[row.word : words]:
            row.bloom |= np.uint64(1) << np.uint64(word.hash & 63)
    return rows + len(lengths), values, words, chars


@kernel
def _close_up(table: Table, start: _Place, end: _Place, to: _Place) -> _Place:
    """Moves a part back to where the one before it ended, which joined columns or placeholders left short."""
    values, words, chars = start[1] - to[1], start[2] - to[2], start[3] - to[3]
    for row in table.rows[start[0] : end[0]]:
        row.value, row.value_end = row.value - values, row.value_end - values
        row.word, row.word_end = row.word - words, row.word_end - words
    for at in range(start[1], end[1]):
        value = table.values[at]
        value.word, value.word_end = value.word - words, value.word_end - words
        value.start, value.end = value.start - chars, value.end - chars
        table.values[at - values] = value
    for at in range(start[2], end[2]):
        table.words[at].start -= chars
        table.words[at - words] = table.words[at]
    for at in range(start[3], end[3]):
        table.chars[at - chars] = table.chars[at]
    return end[0], end[1] - values, end[2] - words, end[3] - chars


@inlined
def _sort_values(units: Array, at: int, end: int, lexicon: Lexicon, order: Array) -> int:
    """Lists each value's (attribute << 8 | place, position), sorted."""
    count = 0
    while at < end and count < len(order):
        column = _read_hash(units, at)
        known = look_up(lexicon.columns, column)
        rank = np.int64(lexicon.slots[known >> 8].attribute) << 8 | known & 0xFF if known else column << 8
        place = count
        while place and order[place - 1, 0] > rank:
            order[place, 0], order[place, 1] = order[place - 1, 0], order[place - 1, 1]
            place -= 1
        order[place, 0], order[place, 1] = rank, at
        count, at = count + 1, at + VALUE_HEAD + units[at + 5]
    return count


@kernel
def _add_words(units: Array, head: int, lexicon: Lexicon, table: Table, value: Item) -> None:
    at = head + VALUE_HEAD
    end = at + units[head + 5]
    while at < end:
        start, flags, letters = value.end, 0, 0
        while at < end and units[at] != 32:
            char = table.chars[value.end] = units[at]
            letters |= letter_bit(char)
            if char <= 0x39:
                flags |= HAS_DIGIT
            else:
                flags |= HAS_LETTER | (LATIN if char < 0x80 else ARABIC if 0x621 <= char <= 0x6D3 else 0)
            value.end, at = value.end + 1, at + 1
        at += 1
        hashed = hash_chars(table.chars, start, value.end, -1)
        place = value.word_end
        while place > value.word and table.words[place - 1].hash > hashed:
            table.words[place] = table.words[place - 1]
            place -= 1
        word = table.words[place]
        word.hash, word.start, word.length, word.flags, word.letters = hashed, start, value.end - start, flags, letters
        _weigh_word(lexicon, table.chars, value, word)
        value.word_end += 1


@inlined
def _weigh_word(lexicon: Lexicon, chars: Array, value: Item, word: Item) -> None:
    end = word.start + word.length
    known = look_up(lexicon.counts, mix(value.attribute, word.hash))
    word.sound = word.hash if word.flags & HAS_DIGIT else sound_code(chars, word.start, end)
    word.spelling = word.hash
    if value.slot == UNSEEN:  # nothing is counted yet, so length stands in for rarity
        word.rarity = min(1.2 * word.length, 9.0) if word.flags & HAS_DIGIT else min(0.8 * word.length, 4.0)
    else:
        word.rarity = _rarity(lexicon, value, known >> COUNT_SHIFT)
    word.spelling_rarity = word.rarity
    if word.flags & HAS_DIGIT and lexicon.slots[value.slot].serial:
        word.flags |= SERIAL
    if known & IN_VOCABULARY:
        word.flags |= VOCABULARY
    elif not word.flags & HAS_DIGIT:
        spelling, count = usual_spelling(lexicon, value.attribute, chars, word.start, end)
        if count:
            word.spelling, word.spelling_rarity = spelling, _rarity(lexicon, value, count)


@inlined
def _rarity(lexicon: Lexicon, value: Item, log_count: int) -> float:
    """What was not counted is taken to occur twice: in the two records compared."""
    return max(float(lexicon.slots[value.slot].log_total) - max(log_count * LOG_STEP, _LOG_TWO), 0.05)


@inlined
def _weigh_value(lexicon: Lexicon, table: Table, value: Item) -> None:
    single = value.word_end - value.word == 1
    value.hash = table.words[value.word].hash if single else hash_chars(table.chars, value.start, value.end, -1)
    value.id = mix(value.attribute, value.hash)
    known = look_up(lexicon.counts, value.id)
    value.rarity = 0
    for word in table.words[value.word : value.word_end]:
        value.rarity += word.rarity
    if not single:
        # Words go together, so their sum overstates it; a count understates it, since it includes the duplicates.
        counted = 7.0 if value.slot == UNSEEN else _rarity(lexicon, value, known >> COUNT_SHIFT)
        value.rarity = min(value.rarity, counted + 0.4 * min(value.rarity - counted, 1.5 * counted))
    if known & PLACEHOLDER:
        value.word_end = value.word
