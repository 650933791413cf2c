"""A batch: what has arrived, and what each stage leaves on it for the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stream_er.compiled import Array
from stream_er.entities.cluster import Links
from stream_er.entities.regroup import Outcome, Scope
from stream_er.index.view import View
from stream_er.records import Change, Decision
from stream_er.store.changes import Applied, Profiled


@dataclass
class Batch:
    changes: Sequence[Change] = ()
    decisions: Sequence[Decision] = ()
    revisited: Array | None = None
    """Records whose links to earlier ones a new model is to judge again."""
    unsettled: int | None = None
    """A large entity to regroup."""
    profiles: Profiled = field(default_factory=dict)

    # From intake
    applied: Applied = field(init=False)
    scope: Scope = field(init=False)
    # From index
    probes: Array = field(init=False)
    """The records that look for links, sorted."""
    view: View = field(init=False)
    entries: Array = field(init=False)
    # From match
    candidates: tuple[Array, Array] = field(init=False)
    crowded: Array = field(init=False)
    compared: int = 0
    """How many candidates were scored, here or on shards."""
    links: Links = field(init=False)
    # From group
    outcome: Outcome | None = None
