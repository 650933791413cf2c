"""How alike two different words are."""

from stream_er.arrays import look_up
from stream_er.compiled import Array, Item, count_bits, inlined, kernel
from stream_er.matching.cde import UNEXPLAINED
from stream_er.matching.findings import CLOSE, DIFFERENT, LOOKALIKE, ONE_EDIT, ROMANISED, SHORTENED, VARIANT, Scratch
from stream_er.matching.lexicon import word_pair
from stream_er.matching.table import ARABIC, HAS_DIGIT, HAS_LETTER, LATIN, SERIAL, VOCABULARY
from stream_er.text.distance import common_prefix, edits
from stream_er.text.sound import article_length, romanisation_cost

_FEMININE_ENDING = ord("ه")


@kernel
def compare_words(chars: Array, cplus: Array, attribute: int, a: Item, b: Item, space: Scratch) -> tuple[int, float]:
    """The level, and the credit from 0 to 1 that the words earn as one word."""
    if a.flags & b.flags & SERIAL:
        return DIFFERENT, 0.0
    if a.length > b.length:
        a, b = b, a
    level, credit = _compare_spellings(chars, a, b, space)
    if level != ROMANISED and a.flags & b.flags & VOCABULARY:
        # Both are words in their own right, so neither is a typo of the other.
        if look_up(cplus, word_pair(attribute, a.hash, b.hash)):
            return VARIANT, max(credit, 0.6)
        if (a.flags | b.flags) & HAS_DIGIT:
            if level == ONE_EDIT and b.length <= 4:  # years, sizes, house numbers
                return LOOKALIKE, 0.2
        elif level == ONE_EDIT:
            return LOOKALIKE, UNEXPLAINED + 0.01
        elif level == CLOSE or (level == SHORTENED and a.flags & ARABIC):
            return LOOKALIKE, 0.3
    return level, credit


@inlined
def _compare_spellings(chars: Array, short: Item, long: Item, space: Scratch) -> tuple[int, float]:
    short_end, long_end = short.start + short.length, long.start + long.length
    both, either = short.flags & long.flags, short.flags | long.flags
    if either & ARABIC and either & LATIN and not both & (ARABIC | LATIN | HAS_DIGIT):
        return _compare_scripts(chars, short, long, space)

    if not either & HAS_DIGIT and _are_plainly_unlike(short, long):
        return DIFFERENT, 0.0
    prefix = common_prefix(chars, short.start, short_end, long.start, long_end)
    distance = edits(chars, short.start, short_end, long.start, long_end, space.masks)
    if both & HAS_DIGIT and either & HAS_LETTER and prefix >= 4 and 2 * prefix > long.length:
        if not (_has_digit(chars, short.start + prefix, short_end) or _has_digit(chars, long.start + prefix, long_end)):
            # One model number in two finishes, or with and without its finish.
            return (ONE_EDIT, 0.9) if prefix == short.length else (ONE_EDIT if distance == 1 else CLOSE, 0.75)
    if distance == 1 and long.length > 2:
        if prefix == short.length and chars[long_end - 1] == _FEMININE_ENDING:
            return LOOKALIKE, 0.3
        return ONE_EDIT, 0.8
    if either & HAS_DIGIT:
        if distance == 2 and long.length >= 6:
            return CLOSE, 0.5
        if either & HAS_LETTER and prefix >= 4 and 2 * prefix > long.length:
            return SHORTENED, 0.6 * prefix / long.length
        return DIFFERENT, 0.0

    if distance == 2 and long.length - short.length == 2 and article_length(chars, long.start, long_end):
        if common_prefix(chars, short.start, short_end, long.start + 2, long_end) == short.length:
            return ONE_EDIT, 0.9
    if short.spelling == long.spelling or (
        distance <= 2 + long.length // 12 and long.length >= 5 and short.length >= 4
    ):
        return CLOSE, 0.6
    if short.sound == long.sound and short.length >= 4 and 2 * distance <= long.length:
        return CLOSE, 0.6
    if distance == long.length - short.length and (
        prefix == short.length or (prefix and short.length <= 4 and both & LATIN)
    ):
        return SHORTENED, 0.5
    if (
        short.length >= 4
        and common_prefix(chars, short.start, short_end, long_end - short.length, long_end) == short.length
    ):
        return SHORTENED, 0.5
    return DIFFERENT, 0.0


@inlined
def _are_plainly_unlike(short: Item, long: Item) -> bool:
    """Spares the edit distance: neither word holds the other, and each letter that only one has takes an edit."""
    ours, theirs = count_bits(short.letters & ~long.letters), count_bits(long.letters & ~short.letters)
    least = max(ours + long.length - short.length, theirs)
    is_far = least > (2 + long.length // 12 if long.length >= 5 and short.length >= 4 else 1)
    return bool((ours > 0) & is_far & (short.spelling != long.spelling) & (short.sound != long.sound))


@kernel
def _has_digit(chars: Array, start: int, end: int) -> bool:
    while start < end and chars[start] > 0x39:
        start += 1
    return start < end


@kernel
def _compare_scripts(chars: Array, arabic: Item, latin: Item, space: Scratch) -> tuple[int, float]:
    if latin.flags & ARABIC:
        arabic, latin = latin, arabic
    cost = romanisation_cost(
        chars, arabic.start, arabic.start + arabic.length, latin.start, latin.start + latin.length, space.row
    )
    credit = 1 - cost / (1 + 0.1 * min(arabic.length, 6))
    if credit <= 0.1:
        return DIFFERENT, 0.0
    return ROMANISED if cost < 0.6 else CLOSE, credit


@kernel
def is_code(word: Item) -> bool:
    return bool(word.flags & HAS_DIGIT and word.length >= (4 if word.flags & HAS_LETTER else 5) and word.rarity > 4)


@kernel
def shared_rarity(a: Item, b: Item, credit: float) -> float:
    return credit * min(float(a.spelling_rarity), float(b.spelling_rarity), 2.5 * min(a.length, b.length))
