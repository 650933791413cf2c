"""Every operation, defined once: its parameters and their limits, its route, and what it does.

The HTTP routes and the OpenAPI document are derived from these classes. `Collection` sends them, from Python and
from the command line.
"""

from typing import Annotated, Any, ClassVar, Generic, TextIO, TypeVar, get_type_hints

from msgspec import Meta, Struct

from stream_er.batch import Batch
from stream_er.engine import Engine
from stream_er.errors import InputError
from stream_er.events import Event
from stream_er.intake import MAX_KEY_BYTES
from stream_er.queries.answers import Entity, Explanation, Hit, KeptModel, Question
from stream_er.queries.entity import describe_entity, entity_named, entity_of
from stream_er.queries.explain import explain
from stream_er.queries.export import Format, export
from stream_er.queries.golden import Rule
from stream_er.queries.lookup import find_record
from stream_er.queries.review import review
from stream_er.queries.search import find_holders, search
from stream_er.records import Decision
from stream_er.status import Status
from stream_er.store.facts import read_facts

T = TypeVar("T")
Key = Annotated[str, Meta(min_length=1, max_length=MAX_KEY_BYTES, description="A record's key, or an unambiguous id.")]
Limit = Annotated[int, Meta(ge=1, le=100_000)]
Sources = Annotated[tuple[str, ...], Meta(description="Sources whose values win, the most trusted first.")]


class Operation(Struct, frozen=True, forbid_unknown_fields=True):
    route: ClassVar[str]
    """Record values travel in the body of a POST, never in a URL, which proxies log."""


class Query(Operation, Generic[T], frozen=True):
    slow: ClassVar[bool] = False
    """A worker answers it in a side process."""

    def answer(self, engine: Engine) -> T:
        raise NotImplementedError


class Command(Operation, frozen=True):
    """Changes the collection, and is answered with the events that this causes."""

    def prepare(self, engine: Engine) -> Batch | None:
        raise NotImplementedError


def answer_type(operation: type[Query[Any]] | type[Command]) -> Any:
    return get_type_hints(operation.answer)["return"] if issubclass(operation, Query) else list[Event]


class GetStatus(Query[Status], frozen=True):
    """The collection's counts and model, and whether it is settled."""

    route = "GET /api/status"

    def answer(self, engine: Engine) -> Status:
        return engine.status()


class Search(Query[list[Hit]], frozen=True):
    """The entities that a partial record may describe, the likeliest first. Nothing is inserted."""

    route = "POST /api/search"
    record: dict[str, Any]
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10

    def answer(self, engine: Engine) -> list[Hit]:
        return search(engine, self.record, self.limit)


class FindHolders(Query[list[Hit]], frozen=True):
    """The entities that hold an exact value, in one attribute or in any."""

    route = "POST /api/holders"
    value: str
    attribute: str | None = None
    limit: Limit = 1000

    def answer(self, engine: Engine) -> list[Hit]:
        return find_holders(engine, self.value, self.attribute, self.limit)


class GetEntity(Query[Entity], frozen=True):
    """An entity's records, links and golden record, by its id or by a record's key. Old ids redirect."""

    route = "GET /api/entity"
    id: str | None = None
    key: Key | None = None
    limit: Limit = 100
    rule: Rule = "frequent"
    prefer: Sources = ()

    def answer(self, engine: Engine) -> Entity:
        if bool(self.id) == bool(self.key):
            raise InputError("give either an entity's id or a record's key")
        entity = entity_named(engine, self.id) if self.id else entity_of(engine, self.key or "")
        return describe_entity(engine, entity, self.limit, self.rule, self.prefer)


class Explain(Query[Explanation], frozen=True):
    """Why two records are one entity, or why they are not."""

    route = "GET /api/explain"
    a: Key
    b: Key

    def answer(self, engine: Engine) -> Explanation:
        return explain(engine, self.a, self.b)


class Review(Query[list[Question]], frozen=True):
    """The pairs whose answers teach the model most."""

    route, slow = "GET /api/review", True
    count: Annotated[int, Meta(ge=1, le=1000)] = 20

    def answer(self, engine: Engine) -> list[Question]:
        return review(engine, self.count)


class ListDecisions(Query[list[Decision]], frozen=True):
    """The standing decisions."""

    route = "GET /api/decisions"

    def answer(self, engine: Engine) -> list[Decision]:
        return sorted(engine.decisions, key=lambda decision: (decision.a, decision.b))


class Decide(Command, frozen=True):
    """Overrule the model on a pair, or with null withdraw that. A contradiction is refused."""

    route = "POST /api/decisions"
    a: Key
    b: Key
    same: bool | None
    wait: Annotated[bool, Meta(description="Accept keys that are not stored, and wait for their records.")] = True

    def prepare(self, engine: Engine) -> Batch:
        a, b = (name if self.wait else find_record(engine, name).record.key for name in (self.a, self.b))
        return Batch(decisions=[Decision(a, b, self.same)])


class ListModels(Query[list[KeptModel]], frozen=True):
    """The models that are kept, the oldest first."""

    route = "GET /api/models"

    def answer(self, engine: Engine) -> list[KeptModel]:
        facts = read_facts(engine.store)
        return [
            KeptModel(
                info.number,
                "incoming" if info.number == facts.incoming
                else "held" if info.held
                else "retired" if info.number != facts.model
                else "pinned" if facts.pinned and facts.incoming is None
                else "serving",
                info.records,
                info.regrouped,
            )
            for info in engine.models.list()
        ]  # fmt: skip


class Pin(Command, frozen=True):
    """Roll out a kept or held model, by default the present one, and train no more."""

    route = "POST /api/models/pin"
    number: int | None = None

    def prepare(self, engine: Engine) -> None:
        engine.rollout.pin(self.number)


class Unpin(Command, frozen=True):
    """Let training go on."""

    route = "POST /api/models/unpin"

    def prepare(self, engine: Engine) -> None:
        engine.rollout.unpin()


class RollBack(Command, frozen=True):
    """Pin the model that served before the present one."""

    route = "POST /api/models/rollback"

    def prepare(self, engine: Engine) -> None:
        engine.rollout.roll_back()


class Export(Operation, frozen=True):
    """Every record with its entity, or every entity's golden record, as of one event."""

    route = "GET /api/export"
    sequence_header: ClassVar[str] = "Stream-Er-Sequence"
    format: Format = "csv"
    golden: bool = False
    rule: Rule = "frequent"
    prefer: Sources = ()

    def write(self, engine: Engine, file: TextIO) -> int:
        return export(engine, file, self.format, self.golden, self.rule, self.prefer)


OPERATIONS: tuple[type[Query[Any]] | type[Command] | type[Export], ...] = (
    GetStatus, Search, FindHolders, GetEntity, Explain, Review, ListDecisions, Decide,
    ListModels, Pin, Unpin, RollBack, Export,
)  # fmt: skip
