"""Records as they were before their latest changes, for a long read such as an export, which is of one moment."""

from collections import OrderedDict
from collections.abc import Iterable

from stream_er.errors import UnavailableError
from stream_er.sharding.log import digest_of

_MOST_BYTES = 64 << 20
_OVERHEAD = 200  # bytes that Python takes to hold one


class Former:
    def __init__(self) -> None:
        self._versions: OrderedDict[int, list[bytes]] = OrderedDict()
        self._size = 0

    def keep(self, versions: Iterable[tuple[int, bytes | memoryview | None]]) -> None:
        for number, encoded in versions:
            if encoded:
                self._versions.setdefault(number, []).append(bytes(encoded))
                self._versions.move_to_end(number)
                self._size += len(encoded) + _OVERHEAD
        while self._size > _MOST_BYTES:
            self._size -= sum(len(encoded) + _OVERHEAD for encoded in self._versions.popitem(last=False)[1])

    def version(self, number: int, digest: bytes) -> bytes:
        """The version that has this digest, or nothing if the record did not exist then."""
        for encoded in (b"", *reversed(self._versions.get(number, ()))):
            if digest_of(encoded) == digest:
                return encoded
        raise UnavailableError("a shard restarted, or too many records changed, while this was being read; try again")
