"""Truth and decision files may name a record by its id alone, where that is unambiguous."""

from collections.abc import Iterable, Sequence

from stream_er.errors import InputError
from stream_er.records import Decision, split_key


def to_keys(names: Iterable[str], keys: Iterable[str]) -> list[str]:
    """The key that each name means: the name itself, or the one key with that id. An unknown name stays as it is."""
    names, known = list(names), set(keys)
    if known.issuperset(names):
        return names
    by_id: dict[str, str] = {}
    shared = set()
    for key in known:
        id = split_key(key)[1]
        if by_id.setdefault(id, key) is not key:
            shared.add(id)
    if unclear := shared.intersection(names) - known:
        id = min(unclear)
        choices = " or ".join(sorted(key for key in known if split_key(key)[1] == id)[:3])
        raise InputError(f"the id {id!r} is in several sources; write its key ({choices}) instead")
    return [name if name in known else by_id.get(name, name) for name in names]


def with_keys(decisions: Sequence[Decision], keys: Iterable[str]) -> list[Decision]:
    keyed = iter(to_keys([name for each in decisions for name in (each.a, each.b)], keys))
    return [Decision(next(keyed), next(keyed), each.same) for each in decisions]


def unknown_keys(decisions: Sequence[Decision], keys: Iterable[str]) -> set[str]:
    named = {key for each in decisions for key in (each.a, each.b)}
    return named and named.difference(keys)
