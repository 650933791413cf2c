"""Comparing two values of one attribute, in two steps. Between them, leftover words are sought in other attributes."""

from stream_er.compiled import Array, Item, inlined, kernel
from stream_er.matching.cde import find_cde
from stream_er.matching.findings import CLOSE, DIFFERENT, EQUAL, MOVED, ONE_EDIT, PARTLY, SHORTENED, Scratch
from stream_er.matching.lexicon import DATE, NUMBER, Lexicon
from stream_er.matching.phrases import SHORT_VALUE, judge_phrases, pair_words
from stream_er.matching.table import VOCABULARY, Table
from stream_er.matching.words import compare_words, is_code, shared_rarity
from stream_er.text.distance import common_prefix
from stream_er.text.normalise import Shape

_DATE_SHAPE = Shape.DATE
_DOUBTFUL_CDE = 0.6
_MINUS = ord("-")


@inlined
def compare_values(table: Table, lexicon: Lexicon, a: Item, b: Item, finding: Item, space: Scratch) -> None:
    """Leaves each word with the credit that it earned."""
    finding.rarity = finding.similarity = finding.coverage = 0
    finding.cde = finding.shared_code = finding.other_code = 0
    kind = lexicon.slots[a.slot].kind
    if a.hash == b.hash:
        finding.level, finding.rarity = EQUAL, min(a.rarity, b.rarity)
        finding.similarity = finding.coverage = 1
        for value in (a, b):
            for word in table.words[value.word : value.word_end]:
                word.credit = 1
                if value.word_end - value.word > 1 and is_code(word):
                    finding.shared_code = 1
    elif a.word_end - a.word > 1 or b.word_end - b.word > 1:
        finding.level, finding.rarity = PARTLY, pair_words(table, lexicon, a, b, space)
    elif kind == NUMBER:
        _compare_numbers(table.chars, a, b, finding)
    else:
        ours, theirs = table.words[a.word], table.words[b.word]
        finding.level, credit = compare_words(table.chars, lexicon.cplus, a.attribute, ours, theirs, space)
        ours.credit = theirs.credit = finding.similarity = finding.coverage = credit
        finding.rarity = shared_rarity(ours, theirs, credit)
        if (kind == DATE or a.shape == _DATE_SHAPE) and finding.level > CLOSE:
            _compare_dates(table.chars, a, b, finding)


@inlined
def judge_values(table: Table, lexicon: Lexicon, a: Item, b: Item, finding: Item, space: Scratch) -> None:
    """Settles a finding whose level is PARTLY or worse."""
    words, slot = table.words, lexicon.slots[a.slot]
    length = max(a.word_end - a.word, b.word_end - b.word)
    if length > 1:
        judge_phrases(table, a, b, slot.coded, finding, space)
    elif words[a.word].level == MOVED and words[b.word].level == MOVED:
        finding.level = MOVED
    else:  # one alone is no excuse: a father's name stands in his son's record too
        words[a.word].credit = words[b.word].credit = finding.similarity
    if finding.level >= PARTLY and length <= SHORT_VALUE and slot.kind != NUMBER:
        finding.a_word, finding.b_word = find_cde(words, lexicon.cplus, a, b)
        if finding.a_word >= 0:
            is_spelt_out = words[finding.a_word].flags & words[finding.b_word].flags & VOCABULARY
            finding.cde = 1 if is_spelt_out and (slot.personal or finding.coverage < 0.5) else _DOUBTFUL_CDE


@kernel
def _compare_numbers(chars: Array, a: Item, b: Item, finding: Item) -> None:
    ours, theirs = _number(chars, a), _number(chars, b)
    ratio = min(ours, theirs) / max(ours, theirs, 1e-30)
    if (chars[a.start] == _MINUS) != (chars[b.start] == _MINUS):
        ratio = 0.0
    finding.level = CLOSE if ratio > 0.97 else PARTLY if ratio > 0.5 else DIFFERENT
    finding.similarity = finding.coverage = ratio * ratio


@kernel
def _number(chars: Array, value: Item) -> float:
    number, scale = 0.0, 0.0
    for char in chars[value.start : value.end]:
        if char == 46:
            scale = 1.0
        elif 48 <= char <= 57:
            number, scale = number * 10 + char - 48, scale * 10
    return number / max(scale, 1.0)


@kernel
def _compare_dates(chars: Array, a: Item, b: Item, finding: Item) -> None:
    """Dates are YYYYMMDD, or a bare year."""
    ours, theirs = a.end - a.start, b.end - b.start
    if common_prefix(chars, a.start, a.end, b.start, b.end) < 4:
        return
    finding.level, finding.similarity = PARTLY, 0.3
    if min(ours, theirs) == 4:
        finding.level = SHORTENED
    elif ours == theirs == 8:
        month_is_day = common_prefix(chars, a.start + 4, a.start + 6, b.start + 6, b.end) == 2
        if month_is_day and common_prefix(chars, a.start + 6, a.end, b.start + 4, b.start + 6) == 2:
            finding.level, finding.similarity, finding.rarity = ONE_EDIT, 0.8, 0.8 * min(a.rarity, b.rarity)
    finding.coverage = finding.similarity
