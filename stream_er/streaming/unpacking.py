"""Decompressing a Kafka batch within a limit. aiokafka has none, and 1 MB of zstd can hold 30 GB."""

import mmap
import threading

import cramjam
from aiokafka.record.default_records import DefaultRecordBase

MAX_UNPACKED_BYTES = 128_000_000

_HEADER = DefaultRecordBase.HEADER_STRUCT.size
_CODEC_AT = DefaultRecordBase.ATTRIBUTES_OFFSET + 1
_MAGIC_AT = 16
_XERIAL, _XERIAL_HEADER = b"\x82SNAPPY\0", 16
_MOST_KEPT = 8_000_000

_kept = threading.local()  # fresh pages cost more than a small batch does, so each thread reuses its room


class _Unread(bytes):
    pass


UNREAD = _Unread()
"""Stands for the value of each message in a batch that could not be unpacked."""
UNREAD_REASON = (
    f"its compressed batch is damaged, or unpacks to more than {MAX_UNPACKED_BYTES:,} bytes; "
    "lower the producer's batch.size, and send it again"
)


def is_packed(batch: memoryview) -> bool:
    """Only for the message format that Kafka has had since 0.11."""
    return batch[_MAGIC_AT] >= 2 and bool(batch[_CODEC_AT] & DefaultRecordBase.CODEC_MASK)


def unpack(batch: memoryview) -> bytes | None:
    """The batch as if it had been sent uncompressed, or None. Its length and checksum fields are not renewed."""
    codec = batch[_CODEC_AT] & DefaultRecordBase.CODEC_MASK
    room = getattr(_kept, "room", None) or _new_room()
    _kept.room = None
    room[:_HEADER] = batch[:_HEADER]
    room[_CODEC_AT] ^= codec
    try:
        size = _DECOMPRESS_INTO[codec](batch[_HEADER:], room[_HEADER:])
    except cramjam.DecompressionError:
        return None
    if size <= _MOST_KEPT:
        _kept.room = room
    return bytes(room[: _HEADER + size])


def _new_room() -> memoryview:
    """Only the pages that are written take memory."""
    return memoryview(mmap.mmap(-1, _HEADER + MAX_UNPACKED_BYTES, access=mmap.ACCESS_COPY))


def _snappy_into(packed: memoryview, room: memoryview) -> int:
    """Java sends a series of blocks, each after its length. Other clients send one bare block."""
    if packed[: len(_XERIAL)] != _XERIAL:
        return cramjam.snappy.decompress_raw_into(packed, room)
    at, size = _XERIAL_HEADER, 0
    while at < len(packed):
        end = at + 4 + int.from_bytes(packed[at : at + 4])
        size += cramjam.snappy.decompress_raw_into(packed[at + 4 : end], room[size:])
        at = end
    return size


_DECOMPRESS_INTO = {
    DefaultRecordBase.CODEC_GZIP: cramjam.gzip.decompress_into,
    DefaultRecordBase.CODEC_SNAPPY: _snappy_into,
    DefaultRecordBase.CODEC_LZ4: cramjam.lz4.decompress_into,
    DefaultRecordBase.CODEC_ZSTD: cramjam.zstd.decompress_into,
}
