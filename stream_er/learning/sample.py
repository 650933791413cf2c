"""The trainer's sample. It is chosen by the hashes of keys, so it depends on the data and not on its order."""

from itertools import islice
from zlib import crc32

import numpy as np

from stream_er.compiled import LOW
from stream_er.entities.cluster import Links
from stream_er.store.decisions import Decisions
from stream_er.store.records import Records

MOST_RECORDS = 120_000
_AT_ONCE = 5000
_MOST_DECISIONS = 10_000
_MOST_BYTES = 60_000_000


def draw_sample(records: Records) -> list[bytes]:
    """Profiles in a random order: any first part is a sample too."""
    ranks, numbers = records.sampled(LOW * MOST_RECORDS / max(len(records), 1))
    order = ranks.argsort()
    chosen: list[bytes] = []
    size = 0
    while len(chosen) < len(order) and size < _MOST_BYTES:
        some = [bytes(view or b"") for view in records.profiles(numbers[order[len(chosen) :][:_AT_ONCE]])]
        chosen += some
        size += sum(map(len, some))
    # Content breaks the tie between two keys with one hash.
    order = np.lexsort((np.fromiter(map(crc32, chosen), np.int64, len(chosen)), ranks[order[: len(chosen)]]))
    sizes = np.fromiter(map(len, chosen), np.int64, len(chosen))
    return [chosen[at] for at in order[: sizes[order].cumsum().searchsorted(_MOST_BYTES)].tolist()]


def with_decided(sample: list[bytes], records: Records, decisions: Decisions) -> tuple[list[bytes], Links]:
    """The sample with the records of users' decisions added, and those decisions as links between its rows."""
    decided = list(islice(decisions, _MOST_DECISIONS))
    stored = records.find({key for decision in decided for key in (decision.a, decision.b)})
    views = records.profiles(np.array([found.number for found in stored.values()], np.int64))
    profiles = {key: bytes(view or b"") for key, view in zip(stored, views, strict=True)}
    rows = {profile: row for row, profile in enumerate(sample)} if decided else {}
    added = [profile for profile in sorted(set(profiles.values())) if profile not in rows]
    rows.update({profile: row for row, profile in enumerate(added, len(sample))})
    links = [
        (*sorted(rows[profiles[key]] for key in (decision.a, decision.b)), 1 if decision.same else -1)
        for decision in decided
        if decision.a in stored and decision.b in stored
    ]
    a, b, signs = np.array(links, np.int64).reshape(-1, 3).T
    return sample + added, Links(a, b, signs * np.inf)
