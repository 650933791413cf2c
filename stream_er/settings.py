"""Every setting, and where it comes from: a TOML file, then STREAM_ER_* variables, then options."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from stream_er.errors import InputError

Kind = Literal["name", "text", "code", "phone", "date", "number", "email", "category"]
Measure = Literal["jaro-winkler", "edit", "ngram"]
Method = Literal["default", "cde", "dysimii"]
Share = Annotated[float, Meta(ge=0, le=1)]
_PREFIX = "STREAM_ER_"
_SECRETS = ("http_token", "sasl_password")
_NOT_OURS = re.compile(
    r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_\w+=|PORT=\w+://)"  # Kubernetes sets these for a service called stream-er
    rf"|{_PREFIX}(DATA|SCREENSHOTS|WRITE_FORMAT)="  # the tests' own
)


class Input(Struct, frozen=True, kw_only=True):
    """How to read the records of one topic or file."""

    id: str | None = None
    """The attribute that holds the id; `id` if there is one."""
    source: str | None = None
    """The attribute that holds the source; `source` if there is one."""
    source_name: str | None = None
    """One source for all of these records."""
    version: str | None = None
    """An attribute that grows with each change, so that late data loses to newer data."""
    ignore: tuple[str, ...] = ()
    duplicate_free: bool = False
    """No two records of the source `source_name` are one entity."""

    def __post_init__(self) -> None:
        if self.duplicate_free and not self.source_name:
            raise InputError(
                "`duplicate_free` needs `source_name` beside it, since an input may hold several sources or none. "
                'Add a line such as source_name = "crm", which gives all its records keys such as crm:7; '
                "or, to match only across sources, use --link"
            )


class Settings(Input, frozen=True, kw_only=True):
    """The fields of `Input` apply to every input that has no entry in `inputs`."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}$")] = "er"
    state: str | None = None
    inputs: dict[str, Input] = {}
    """By topic or file name. Each is whole: `load_settings` fills in what it leaves out from the top level."""

    # Matching
    link: bool = False
    threshold: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    kinds: dict[str, Kind] = {}
    method: Method = "default"
    without: tuple[Literal["cde", "learned-keys", "self-training"], ...] = ()
    """Parts to leave out, to measure what each is worth."""
    regroup_limit: Share = 0.2

    # The published methods alone
    cde_tiers: Annotated[int, Meta(ge=1, le=1000)] = 10
    cde_lowest_tier: Annotated[float, Meta(gt=0, le=1)] = 0.75
    """The least word overlap of a match."""
    cde_attributes: Literal["reliable", "all"] = "reliable"
    """Where a CDE rules a match out."""
    dysimii_keys: Literal["stem", "exact", "learned"] = "stem"
    dysimii_anchor: str | None = None
    """A column, such as the family name, that is joined to the stem or exact key of every other."""
    dysimii_measure: Measure = "jaro-winkler"
    dysimii_cutoff: Annotated[float, Meta(gt=0, le=1)] = 0.75
    """The least mean similarity of a match."""

    # Kafka and HTTP
    bootstrap: str = "127.0.0.1:9092"
    output: Literal["json", "msgpack"] = "json"
    http: str = "127.0.0.1:6066"
    http_token: str | None = None
    """What callers of the HTTP API must present. Any address but loopback needs one."""
    accept_gaps: bool = False
    """Let a worker go on past input that expired unread, or a topic that was recreated."""
    shards: Annotated[int, Meta(ge=1, le=64)] = 1
    """How many parts the records and their index are divided into, for workers to share."""
    takeover_seconds: Annotated[int, Meta(ge=1, le=1800)] = 30
    """How long a worker may be silent before the others take its shards."""
    tls: bool | None = None
    """Unless set, on with `tls_ca`, `tls_cert` or a SASL user."""
    tls_ca: str | None = None
    """This and the next two are PEM files. Without this one, the system's authorities are trusted."""
    tls_cert: str | None = None
    tls_key: str | None = None
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: str | None = None

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        given = msgspec.structs.asdict(self).items()
        return [(name, "***" if value and name in _SECRETS else value) for name, value in given]

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"

    @property
    def folder(self) -> Path:
        """The state folder."""
        return Path(self.state or f".stream-er/{self.name}")

    def input(self, name: str | None = None) -> Input:
        """How to read the topic or file of this name."""
        general = Input(**{field: getattr(self, field) for field in Input.__struct_fields__})
        return self.inputs.get(name or "", general)


def load_settings(config: str | Path | None = None, **options: Any) -> Settings:
    """Options that are None count as not given."""
    config = config or os.environ.get(f"{_PREFIX}CONFIG")
    given = _from_file(Path(config)) if config else {}
    given |= _from_environment() | {name: value for name, value in options.items() if value is not None}
    _refuse_unknown(given, Settings.__struct_fields__)
    if isinstance(inputs := given.get("inputs"), dict):
        given["inputs"] = {name: _completed(entry, given) for name, entry in inputs.items()}
    try:
        return msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {_explained(str(error))}") from None


def _completed(entry: Any, general: dict[str, Any]) -> Any:
    if not isinstance(entry, dict):
        return entry
    _refuse_unknown(entry, Input.__struct_fields__)
    return {name: general[name] for name in Input.__struct_fields__ if name in general} | entry


def _explained(fault: str) -> str:
    """msgspec says where a value is wrong, but not what would be right."""
    fault = fault.replace("`$.", "`")
    if fault.endswith("`name`"):
        return "`name` must be 1 to 200 ASCII letters, digits, dots, hyphens and underscores, and not start with a dot"
    if place := re.fullmatch(r"Invalid enum value .* at `(\w+).*", fault):
        return f"{fault}; choose from {', '.join(_choices(Settings.__annotations__[place[1]]))}"
    return fault


def _choices(kind: Any) -> list[str]:
    parts = get_args(kind)
    return list(parts) if get_origin(kind) is Literal else [choice for part in parts for choice in _choices(part)]


def _from_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the config file {path}: {error}") from None


def _from_environment() -> dict[str, Any]:
    """Lists are written with commas, and tables as JSON."""
    ours = [
        variable
        for variable, text in os.environ.items()
        if text and variable.upper().startswith(_PREFIX) and not _NOT_OURS.match(f"{variable}={text}")
    ]
    _refuse_unknown(ours, [_PREFIX + name.upper() for name in ("config", *Settings.__struct_fields__)], "variable")
    given: dict[str, Any] = {}
    for field in msgspec.structs.fields(Settings):
        variable = _PREFIX + field.name.upper()
        if not (text := os.environ.get(variable)):
            continue
        if field.default_factory is dict:
            try:
                given[field.name] = msgspec.json.decode(text)
            except msgspec.DecodeError as error:
                raise InputError(f"{variable} must hold a JSON object: {error}") from None
        else:
            given[field.name] = [part.strip() for part in text.split(",")] if field.default == () else text
    return given


def _refuse_unknown(names: Iterable[str], known: Sequence[str], what: str = "setting") -> None:
    def bare(name: str) -> str:
        return name.upper().removeprefix(_PREFIX)  # or the prefix would make any two variables close

    for name in names:
        if name not in known:
            spellings = {bare(each): each for each in known}
            close = difflib.get_close_matches(bare(name), spellings, n=1)
            hint = f"did you mean {spellings[close[0]]!r}?" if close else f"the {what}s are {', '.join(known)}"
            raise InputError(f"unknown {what} {name!r}; {hint}")
