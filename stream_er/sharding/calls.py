"""What the lead asks of its shards. Every call goes to all of them, and each answers for its own records."""

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct

from stream_er.index.lookups import Lookup


class _Call(Struct, frozen=True, tag=True):
    step: int
    """Of the caller's mark. A shard answers once it has come that far."""


class Fetch(_Call, frozen=True):
    """Answered with the shard's own among these, in order; empty for a record that does not exist."""

    table: Literal["records", "profiles"]
    numbers: list[int]
    digests: list[bytes] = []
    """From a reader beside the lead, which the shards may have overtaken: which version of each record it means."""


class LookUp(_Call, frozen=True):
    """Answered with integers."""

    lookup: Lookup
    asked: list[bytes]
    argument: int


class Probe(_Call, frozen=True):
    """Which records would these link to, were the batch committed? So records of one batch find each other."""

    numbers: list[int]
    profiles: list[bytes]
    below: list[int]
    written: list[int]
    """Those of `numbers` that the batch stores."""
    gone: list[int]


class Linked(Struct, frozen=True):
    """The answer to a probe."""

    a: list[int]
    b: list[int]
    scores: list[float]
    profiles: dict[int, bytes]
    """Of the linked records that were not in the probe."""
    crowded: list[int]
    compared: int


Call = Fetch | LookUp | Probe
decode_call = msgspec.msgpack.Decoder(Call).decode
Send = Callable[[bytes], list[bytes]]
"""Takes an encoded call to the shards, and returns their answers in order or raises `UnavailableError`."""
