"""Comparing two records."""

import math

import numpy as np

from stream_er.compiled import Item, inlined, kernel
from stream_er.matching.findings import DIFFERENT, MOVED, PARTLY, Scratch
from stream_er.matching.lexicon import WHOLE_RECORD, Lexicon
from stream_er.matching.phrases import SHORT_VALUE
from stream_er.matching.table import Table
from stream_er.matching.values import compare_values, judge_values
from stream_er.matching.words import is_code
from stream_er.text.distance import edits

_ELSEWHERE = 0.8
"""The credit of a word that the other record holds under another attribute."""


@inlined
def compare(table: Table, lexicon: Lexicon, first: int, second: int, space: Scratch) -> int:
    """Fills `space.findings`, one for each shared attribute and one for the whole, and returns their number.

    The result is the same whichever record is named first.
    """
    a, b = table.rows[first], table.rows[second]
    if a.content > b.content:
        a, b = b, a
    for row in (a, b):
        for word in table.words[row.word : row.word_end]:
            word.credit, word.level = 0, DIFFERENT
    values, count, i, j = table.values, 0, a.value, b.value
    while i < a.value_end and j < b.value_end:
        attribute = min(values[i].attribute, values[j].attribute)
        i_end, j_end = i, j
        while i_end < a.value_end and values[i_end].attribute == attribute:
            i_end += 1
        while j_end < b.value_end and values[j_end].attribute == attribute:
            j_end += 1
        if i_end > i and j_end > j:
            finding = space.findings[count]
            finding.slot, finding.a, finding.b = values[i].slot, i, j
            if i_end - i > 1 or j_end - j > 1:
                finding.a, finding.b = _closest_of_lists(table, i, i_end, j, j_end, space)
            ours, theirs = values[finding.a], values[finding.b]
            if ours.word < ours.word_end and theirs.word < theirs.word_end:
                compare_values(table, lexicon, ours, theirs, finding, space)
                count += 1
        i, j = i_end, j_end
    _compare_whole(table, lexicon, a, b, count, space)
    return count + 1


@kernel
def _closest_of_lists(table: Table, i: int, i_end: int, j: int, j_end: int, space: Scratch) -> tuple[int, int]:
    best, least = (i, j), 2.0
    for ours in range(i, i_end):
        for theirs in range(j, j_end):
            a, b = table.values[ours], table.values[theirs]
            distance = edits(table.chars, a.start, a.end, b.start, b.end, space.masks) / (
                a.end - a.start + b.end - b.start
            )
            distance -= 1e-4 * min(a.rarity, b.rarity)
            if distance < least and a.word < a.word_end and b.word < b.word_end:
                best, least = (ours, theirs), distance
    return best


@inlined
def _compare_whole(table: Table, lexicon: Lexicon, a: Item, b: Item, count: int, space: Scratch) -> None:
    whole = space.findings[count]
    whole.slot, whole.level, whole.a, whole.b = WHOLE_RECORD, PARTLY, -1, -1
    whole.cde = whole.shared_code = whole.other_code = 0
    whole.rarity = min(_find_elsewhere(table, lexicon, a, b, whole) + _find_elsewhere(table, lexicon, b, a, whole), 16)
    for finding in space.findings[:count]:
        if finding.level >= PARTLY:
            judge_values(table, lexicon, table.values[finding.a], table.values[finding.b], finding, space)
        whole.shared_code = max(whole.shared_code, finding.shared_code * lexicon.slots[finding.slot].own_share)
    ours, theirs = _share_with_credit(table, lexicon, a), _share_with_credit(table, lexicon, b)
    # Records that hold next to nothing are alike without meaning it.
    substance = min(2 * min(a.value_end - a.value, b.value_end - b.value) / lexicon.breadth, 1.0)
    whole.similarity, whole.coverage = substance * math.sqrt(ours * theirs), substance * max(ours, theirs)


@inlined
def _find_elsewhere(table: Table, lexicon: Lexicon, a: Item, b: Item, whole: Item) -> float:
    """Marks the leftover words of `a` that `b` holds under another attribute. Returns the rarity that this adds."""
    shared = 0.0
    for value in table.values[a.value : a.value_end]:
        length = value.word_end - value.word
        for word in table.words[value.word : value.word_end if length <= SHORT_VALUE else value.word]:
            may_be_there = b.bloom >> np.uint64(word.hash & 63) & np.uint64(1) != 0
            if not (word.credit < 0.5) & (word.length >= 3) & may_be_there:
                continue
            for theirs in table.words[b.word : b.word_end]:
                if theirs.hash != word.hash:
                    continue
                if theirs.credit < 0.5 or length > 1:  # a phrase may repeat another attribute, as a title its album
                    word.credit, word.level = _ELSEWHERE, MOVED
                if theirs.credit < 0.5:
                    theirs.credit, theirs.level = _ELSEWHERE, MOVED
                    shared += min(word.rarity, theirs.rarity) * lexicon.slots[value.slot].own_share
                    whole.shared_code = max(whole.shared_code, is_code(word))
                    break
    return shared


@inlined
def _share_with_credit(table: Table, lexicon: Lexicon, row: Item) -> float:
    """Long values are damped, so that a description does not drown a name."""
    earned, total = 0.0, 1e-9
    for value in table.values[row.value : row.value_end]:
        length = value.word_end - value.word
        damping = lexicon.slots[value.slot].own_share * (1.0 if length <= 10 else 100 / (length * length))
        for word in table.words[value.word : value.word_end]:
            mass = damping * word.spelling_rarity
            earned, total = earned + word.credit * mass, total + mass
    return earned / total
