"""The two signs of a worker that runs and does no good: its consumer has stalled, or it rejects nearly everything."""

import time
from typing import Any

_STALL_SECONDS = 30
_REMEMBERED, _LEAST_JUDGED = 1_000, 100  # messages
_NEARLY_ALL = 0.9


def unhealthy(reason: str) -> dict[str, Any]:
    return {"healthy": False, "settled": False, "reason": reason}


class Vitals:
    def __init__(self) -> None:
        self._polled_at = time.monotonic()
        self._messages = self._rejected = 0.0

    def polled(self) -> None:
        self._polled_at = time.monotonic()

    def applied(self, messages: int, rejected: int) -> None:
        """Older messages fade, so that the counts stand for about the last thousand."""
        kept = min(1.0, max(0, _REMEMBERED - messages) / max(1.0, self._messages))
        self._messages, self._rejected = self._messages * kept + messages, self._rejected * kept + rejected

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._polled_at > _STALL_SECONDS

    @property
    def rejecting(self) -> bool:
        return self._messages >= _LEAST_JUDGED and self._rejected >= _NEARLY_ALL * self._messages
