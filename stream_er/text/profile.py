"""A record's *profile*: its normalised values in one string of bytes, which depends on no model.

In little-endian 16-bit units: the source's hash (2) and the key's (2), then for each value the attribute's
hash (2), the stem's (2), the shape, the length, and the text in UTF-16.
"""

import codecs
import functools
import struct
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any
from zlib import crc32

from stream_er.records import Record, split_key
from stream_er.text.normalise import Shape, normalise
from stream_er.text.stem import stem

RECORD_HEAD, VALUE_HEAD = 4, 6
_pack_record_head, _pack_value_head = struct.Struct("<II").pack, struct.Struct("<IIHH").pack
_utf16 = codecs.utf_16_le_encode
_MOST_LISTED = 16
_CACHED_ATTRIBUTES, _CACHE_BYTES = 500, 48_000_000
_AT_ONCE = 1000


def hash_text(text: str) -> int:
    return crc32(text.encode())


@functools.lru_cache(4096)
def attribute_hash(name: str) -> int:
    """`First Name` and `first_name` are one attribute."""
    return hash_text("".join(filter(str.isalnum, name.casefold())) or name)


class _Values(dict[Any, bytes]):
    """Interns one attribute's values, so that each distinct value is normalised and stemmed once."""

    __slots__ = ("_attribute", "size")

    def __init__(self, name: str) -> None:
        self._attribute, self.size = attribute_hash(name), 0

    def __missing__(self, value: Any) -> bytes:
        shape, words = normalise(value)
        text = _utf16(words)[0]
        stemmed = crc32(text) if shape else crc32(stem(words).encode())
        packed = text and _pack_value_head(self._attribute, stemmed, shape, len(text) >> 1) + text
        if shape != Shape.PHONE:  # these seldom come again, and are quick to work out
            self[value] = packed
            self.size += 200 + (len(value) if value.__class__ is str else 0) + len(text)
        return packed


_interned: dict[str, _Values] = {}


def profiles(records: Sequence[Record]) -> list[bytes]:
    made: list[bytes] = []
    for start in range(0, len(records), _AT_ONCE):
        some = records[start : start + _AT_ONCE]
        rows = [record.attributes for record in some]
        names = dict.fromkeys(chain.from_iterable(rows))
        # A column at a time is several times quicker, unless the records have few attributes in common.
        if len(rows) > 1 and len(names) > 100:
            made += [profiles([record])[0] for record in some]
            continue
        columns = [_pack_column(name, list(map(dict.get, rows, repeat(name)))) for name in names]
        made += map(b"".join, zip(_heads([record.key for record in some]), *columns, strict=True))
        if len(_interned) > _CACHED_ATTRIBUTES:
            _interned.clear()
        while sum(values.size for values in _interned.values()) > _CACHE_BYTES:
            del _interned[max(_interned, key=lambda name: _interned[name].size)]
    return made


def _pack_column(name: str, values: list[Any]) -> list[bytes]:
    if name not in _interned:
        _interned[name] = _Values(name)
    packed = _interned[name].__getitem__
    try:
        return list(map(packed, values))
    except TypeError:  # a list is not hashable
        return [
            b"".join(map(packed, held[:_MOST_LISTED])) if isinstance(held, list) else packed(held) for held in values
        ]


def _heads(keys: list[str]) -> list[bytes]:
    heads = []
    prefix, source = ":", 0  # no key starts with a colon
    for key in keys:
        if not key.startswith(prefix):
            name, id = split_key(key)
            prefix, source = (key[: len(key) - len(id)], hash_text(name)) if name else (":", 0)
        heads.append(_pack_record_head(source, crc32(key.encode())))
    return heads
