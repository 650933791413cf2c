"""Loading the compiled code at start, or the first record would wait for it."""

import tempfile
from contextlib import closing
from pathlib import Path

from stream_er.batch import Batch
from stream_er.engine import Engine
from stream_er.records import Record
from stream_er.settings import Settings
from stream_er.store.database import Store


def warm_up(engine: Engine) -> None:
    """Nothing is kept."""
    twins = [Record(f"warm-up:{number}", {"name": "Mona Adel", "phone": "0791234567"}) for number in range(2)]
    engine.store.begin()
    try:
        engine.events(engine.run(Batch(twins)), 0.0)
    finally:
        engine.store.abort()


def warm_up_apart() -> None:
    """For a process that has no whole engine of its own."""
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        warm_up(Engine(store, Settings()))
