"""Comparing values of several words: first the words are paired, and later the pairing is judged."""

import math

import numpy as np

from stream_er.compiled import Array, Item, inlined, kernel
from stream_er.matching.cde import UNEXPLAINED
from stream_er.matching.findings import DIFFERENT, EQUAL, LOOKALIKE, MOVED, ONE_EDIT, PARTLY, SHORTENED, Scratch
from stream_er.matching.lexicon import TEXT, Lexicon
from stream_er.matching.table import ARABIC, HAS_DIGIT, HAS_LETTER, LATIN, SERIAL, VOCABULARY, Table, letter_bit
from stream_er.matching.words import compare_words, is_code, shared_rarity
from stream_er.text.distance import edits, find

SHORT_VALUE = 24
"""In words. Longer values are compared by their equal words alone."""


@kernel
def pair_words(table: Table, lexicon: Lexicon, a: Item, b: Item, space: Scratch) -> float:
    """Gives each word the credit and level of its best counterpart, and returns the rarity of what is shared."""
    shared = _pair_equal_words(table.words, a, b)
    if max(a.word_end - a.word, b.word_end - b.word) <= SHORT_VALUE:
        shared += _pair_similar_words(table, lexicon, a, b, space)
        shared += max(_find_run_together(table, a, b), _find_run_together(table, b, a))
        shared += _find_acronym(table, a, b) + _find_acronym(table, b, a)
    return shared


@kernel
def judge_phrases(table: Table, a: Item, b: Item, coded: bool, finding: Item, space: Scratch) -> None:
    words = table.words
    same_code = 0.85 if coded else 0.7  # the credit at which two codes count as one
    our_share, our_level, our_code, our_lone_code = _sum_up(words, a, same_code)
    their_share, their_level, their_code, their_lone_code = _sum_up(words, b, same_code)
    finding.similarity, finding.coverage = math.sqrt(our_share * their_share), max(our_share, their_share)
    finding.rarity = min(finding.rarity, finding.coverage * min(a.rarity, b.rarity))
    finding.shared_code = max(our_code, their_code)
    finding.other_code = min(our_lone_code, their_lone_code) * (1 - 0.7 * finding.shared_code)

    if (
        finding.other_code
        and (coded or not finding.shared_code)
        and _differs_in_numbers(words, a)
        and _differs_in_numbers(words, b)
    ):
        # All else being equal is no excuse: that is how the next model, size or house is named.
        finding.level, finding.rarity, finding.similarity = LOOKALIKE, 0.3 * finding.rarity, 0.5 * finding.similarity
        finding.other_code = 1 if coded else finding.other_code
    elif max(our_level, their_level) < DIFFERENT:
        finding.level = max(our_level, their_level)
    elif min(our_level, their_level) < LOOKALIKE and finding.similarity > 0:
        finding.level = LOOKALIKE if _is_ancestor(words, a, b) or _is_ancestor(words, b, a) else SHORTENED
    else:
        finding.level = PARTLY if finding.similarity > 0.1 else DIFFERENT
    if finding.level > ONE_EDIT and finding.level != LOOKALIKE and not finding.other_code:
        # A typo may have hit a space, or a word too short to be recognised.
        length = min(a.end - a.start, b.end - b.start)
        if length >= 7 and max(a.end - a.start, b.end - b.start) - length <= 1:
            if edits(table.chars, a.start, a.end, b.start, b.end, space.masks) == 1:
                finding.level, finding.rarity = ONE_EDIT, max(finding.rarity, 0.8 * min(a.rarity, b.rarity))
                finding.similarity = finding.coverage = max(finding.similarity, 0.85)


@inlined
def _pair_equal_words(words: Array, a: Item, b: Item) -> float:
    shared, i, j = 0.0, np.int64(a.word), np.int64(b.word)
    while i < a.word_end and j < b.word_end:
        ours, step = words[i], words[i].hash > words[j].hash
        twin = j
        while twin < b.word_end and words[twin].hash == ours.hash:
            shared += 0 if words[twin].credit else ours.rarity
            ours.credit = words[twin].credit = 1
            ours.level = words[twin].level = EQUAL
            twin += 1
        i, j = i + 1 - step, j + step  # which list to advance is a branch that cannot be predicted
    return shared


@inlined
def _pair_similar_words(table: Table, lexicon: Lexicon, a: Item, b: Item, space: Scratch) -> float:
    shared = 0.0
    is_prose = lexicon.slots[a.slot].kind <= TEXT
    few = (a.word_end - a.word) * (b.word_end - b.word) <= 16
    for ours in table.words[a.word : a.word_end]:
        if ours.credit:
            continue
        best, best_level, best_credit = -1, DIFFERENT, 0.0
        for j in range(b.word, b.word_end):
            theirs = table.words[j]
            if theirs.credit < 0.8 and (few or _may_be_alike(table.chars, ours, theirs)):
                if (ours.flags | theirs.flags) & HAS_DIGIT and min(ours.length, theirs.length) < 5 and not few:
                    continue  # short numbers are one edit apart by chance
                level, credit = compare_words(table.chars, lexicon.cplus, a.attribute, ours, theirs, space)
                if (
                    ours.flags & theirs.flags & HAS_DIGIT
                    and (not few or (is_prose and ours.flags & HAS_LETTER))
                    and credit in (0.8, 0.5)
                ):
                    # In running text this is as likely the next model as a typo.
                    level, credit = LOOKALIKE, credit * (0.4 if ours.flags & HAS_LETTER else 0.8)
                if credit > max(best_credit, theirs.credit):
                    best, best_level, best_credit = j, level, credit
        if best >= 0:
            theirs = table.words[best]
            ours.level = theirs.level = best_level
            ours.credit = theirs.credit = best_credit
            shared += shared_rarity(ours, theirs, best_credit)
    return shared


@inlined
def _may_be_alike(chars: Array, a: Item, b: Item) -> bool:
    if chars[a.start] == chars[b.start] or (a.flags ^ b.flags) & (ARABIC | LATIN) == ARABIC | LATIN:
        return True
    unshared = np.int64(a.letters ^ b.letters)
    for _ in range(2):
        unshared &= unshared - 1
    return bool(unshared == 0)


@kernel
def _find_run_together(table: Table, a: Item, b: Item) -> float:
    """Credits the words of `a` that `b` writes with other spaces."""
    shared = 0.0
    for ours in table.words[a.word : a.word_end]:
        if ours.credit >= 0.9 or ours.length < 4:
            continue
        at = find(table.chars, ours.start, ours.start + ours.length, b.start, b.end)
        if at < 0:
            continue
        end, covered = at + ours.length, 0
        for theirs in table.words[b.word : b.word_end]:
            if theirs.start >= at and theirs.start + theirs.length <= end:
                covered += theirs.length
                if theirs.credit < 0.9:
                    theirs.credit, theirs.level = 0.9, ONE_EDIT
        if covered != ours.length and ours.flags & SERIAL:  # user1 is no part of user12
            continue
        if covered == ours.length or (ours.flags & HAS_DIGIT and ours.length >= 5):
            shared += (0.9 - ours.credit) * ours.rarity
            ours.credit, ours.level = 0.9, ONE_EDIT
        elif not ours.credit and not ours.flags & VOCABULARY:
            shared += 0.5 * ours.rarity
            ours.credit, ours.level = 0.5, SHORTENED
    return shared


@kernel
def _find_acronym(table: Table, a: Item, b: Item) -> float:
    """Credits a word of `a` that is made of the initials of successive words of `b`."""
    if b.word_end - b.word < 3:
        return 0.0
    initials = 0
    for word in table.words[b.word : b.word_end]:
        initials |= letter_bit(table.chars[word.start])
    for ours in table.words[a.word : a.word_end]:
        if ours.letters & ~initials or ours.credit > 0.5 or ours.flags & HAS_DIGIT:
            continue
        if not 3 <= ours.length <= min(6, b.word_end - b.word):
            continue
        for first in table.words[b.word : b.word_end]:
            if first.credit <= 0.5 and table.chars[first.start] == table.chars[ours.start]:
                end = _spells(table, ours, np.int64(first.start), b)  # type: ignore[arg-type]
                if end:
                    for theirs in table.words[b.word : b.word_end]:
                        if first.start <= theirs.start < end and theirs.credit < 0.7:
                            theirs.credit, theirs.level = 0.7, SHORTENED
                    ours.credit, ours.level = 0.7, SHORTENED
                    return float(0.7 * ours.rarity)
    return 0.0


@inlined
def _spells(table: Table, acronym: Item, at: int, value: Item) -> int:
    """Where the words end whose initials spell it from `at` on, or 0. Words as short as "of" may be left out."""
    letter = 0
    while letter < acronym.length and at < value.end:
        length = value.end - at
        for word in table.words[value.word : value.word_end]:
            if word.start == at:
                length = word.length
        if table.chars[at] == table.chars[acronym.start + letter]:
            letter += 1
        elif length > 3:
            return 0
        at += length
    return at if letter == acronym.length else 0


@inlined
def _sum_up(words: Array, value: Item, same_code: float) -> tuple[float, int, float, float]:
    """The share of the value that earned credit, its worst word's level, its best code, and its worst."""
    earned, total, level, code, lone_code = 0.0, 1e-9, EQUAL, 0.0, 0.0
    for word in words[value.word : value.word_end]:
        mass = word.spelling_rarity * word.spelling_rarity
        if word.level != MOVED:  # such a word belongs to another attribute, and counts there
            earned, total = earned + word.credit * mass, total + mass
        level = max(level, word.level)
        if word.flags & HAS_DIGIT:
            if word.credit < same_code:
                lone_code = max(lone_code, 1.0 if is_code(word) else 0.3)
            if is_code(word):
                code = max(code, word.credit * (word.credit > same_code))
    return earned / total, level, code, lone_code


@inlined
def _differs_in_numbers(words: Array, value: Item) -> bool:
    """Some words are unexplained, and all of them hold digits."""
    found = False
    for word in words[value.word : value.word_end]:
        if word.credit < UNEXPLAINED:
            if not word.flags & HAS_DIGIT:
                return False
            found = True
    return found


@kernel
def _is_ancestor(words: Array, elder: Item, younger: Item) -> bool:
    """An Arabic name without its first word names the father."""
    first_is_lost = rest_is_kept = False
    for word in words[younger.word : younger.word_end]:
        first_is_lost |= word.start == younger.start and word.flags & ARABIC and word.credit < UNEXPLAINED
    for word in words[elder.word : elder.word_end]:
        rest_is_kept |= word.start == elder.start and word.credit >= UNEXPLAINED
    return first_is_lost and rest_is_kept and elder.word_end - elder.word > 1
