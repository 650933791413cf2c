"""aiokafka's parser of fetched batches, made to get past all that a broker takes.

Left alone, it raises for ever on a header name that is not UTF-8, and unpacks a compressed batch of any size.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy, _DefaultRecordPy
from aiokafka.record.memory_records import _MemoryRecordsPy

from stream_er.streaming.unpacking import MAX_UNPACKED_BYTES, UNREAD, is_packed, unpack

_UNPACKED_PER_FETCH = 32_000_000


class _Forgiving(bytes):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _Forgiving(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch:
    """aiokafka's compiled parser, and its Python one for a batch on which that fails."""

    def __init__(self, compiled: Any, raw: memoryview, fetch: "_Batches") -> None:
        self._compiled, self._raw, self._fetch = compiled, raw, fetch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)

    def __next__(self) -> Any:
        return next(self._compiled)

    def __iter__(self) -> Iterator[Any]:
        if not is_packed(self._raw):
            return _messages(self._compiled, self._raw)
        if plain := unpack(self._raw):
            self._fetch.unpacked += len(plain)
            return _messages(DefaultRecordBatch(plain), plain)
        self._fetch.unpacked += MAX_UNPACKED_BYTES
        time = self.max_timestamp, self.timestamp_type
        return (_DefaultRecordPy(at, *time, None, UNREAD, []) for at in range(self.base_offset, self.next_offset))


def _messages(compiled: Any, plain: bytes | memoryview) -> Iterator[Any]:
    try:
        yield from compiled
    except UnicodeDecodeError:
        batch = _DefaultRecordBatchPy(plain)
        batch._buffer = _Forgiving(batch._buffer)
        yield from batch  # the fetcher skips the offsets that it has had


class _Batches(_MemoryRecordsPy):  # type: ignore[misc]
    """One fetch of one partition. It ends early once it has unpacked enough, and the rest is fetched again."""

    unpacked = 0

    def has_next(self) -> bool:
        return self._next_slice is not None and self.unpacked < _UNPACKED_PER_FETCH

    def next_batch(self) -> _Batch:
        raw = self._next_slice
        return _Batch(super().next_batch(), raw, self)


def harden_parser() -> None:
    fetcher.MemoryRecords = _Batches
