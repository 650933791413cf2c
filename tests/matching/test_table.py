import numba
import numpy as np

from stream_er import Resolver
from stream_er.matching import table
from stream_er.records import Record
from stream_er.text.profile import profiles
from tests.matching.people import people


def test_threads_make_the_same_table_though_placeholders_leave_gaps(monkeypatch):
    rows = [row | {"phone": "0500000000"} if at % 4 else row for at, row in enumerate(people())]
    with Resolver() as resolver:
        resolver.resolve(rows)
        with resolver.engine.store.transaction(write=False):
            lexicon = resolver.engine.models[1].lexicon
    made = profiles([Record(row.pop("id"), row) for row in rows])
    base = table.tabulate(made[:10], lexicon)

    monkeypatch.setattr(table, "_UNITS_PER_THREAD", 1)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    shared = table.tabulate_joined(b"".join(made[10:]), np.array(list(map(len, made[10:]))), lexicon, base)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    alone = table.tabulate(made, lexicon)

    for scratch in ("level", "credit"):
        shared.words[scratch] = alone.words[scratch] = 0
    assert (alone.values["word"] == alone.values["word_end"]).any()
    assert [part.tolist() for part in shared] == [part.tolist() for part in alone]
