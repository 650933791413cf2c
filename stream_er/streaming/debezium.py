"""Debezium's JSON change events, and Kafka Connect's schema envelope, read as plain rows."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from stream_er.errors import InputError
from stream_er.records import Change, Record

Row = dict[Any, Any]

_MARKER = b"__debezium_unavailable_value"
_UNAVAILABLE = (_MARKER.decode(), base64.b64encode(_MARKER).decode())
_EPOCH = datetime(1970, 1, 1)
_MICROSECONDS = {"Timestamp": 1e3, "MicroTimestamp": 1, "NanoTimestamp": 1e-3}
_DATE_COLUMN = re.compile(r"(?<![a-z])date|date$|(?<![a-z])(dob|birthday|born)(?![a-z])|_on$", re.IGNORECASE)
_FARTHEST_DAY = 100_000  # 274 years from 1970; any larger number is a timestamp or YYYYMMDD


def is_wrapped(fields: Row) -> bool:
    return "payload" in fields or "op" in fields or "__deleted" in fields


def without_schema(fields: Row) -> tuple[Any, Any]:
    """The payload and its schema, if there is one."""
    return (fields["payload"], fields["schema"]) if fields.keys() == {"schema", "payload"} else (fields, None)


def unwrap(fields: Row, kinds: Mapping[str, str]) -> tuple[Row | None, bool]:
    """The row that a message describes, and whether it was deleted. Any other object is its own row."""
    payload, schema = without_schema(fields)
    if payload is None:
        return None, True
    if not isinstance(payload, dict):
        raise InputError("the payload in the schema envelope must be an object")
    if "op" in payload and ("after" in payload or "before" in payload or isinstance(payload.get("source"), dict)):
        if payload["op"] == "d":
            return (payload["before"] if isinstance(payload.get("before"), dict) else None), True
        if payload["op"] not in ("c", "u", "r") or not isinstance(payload.get("after"), dict):
            raise InputError("only change events that create, read, update or delete one row can be applied")
        return _readable(payload["after"], _columns(_columns(schema).get("after")), kinds), False
    if "__deleted" in payload:  # flattened by Debezium's ExtractNewRecordState
        row = {name: value for name, value in payload.items() if not str(name).startswith("__")}
        return _readable(row, _columns(schema), kinds), payload["__deleted"] in ("true", True)
    return (_readable(payload, _columns(schema), kinds) if schema else payload), False


def _columns(schema: Any) -> dict[str, Row]:
    columns = schema.get("fields") if isinstance(schema, dict) else None
    if not isinstance(columns, list):
        return {}
    return {str(column.get("field")): column for column in columns if isinstance(column, dict)}


def _readable(row: Row, columns: dict[str, Row], kinds: Mapping[str, str]) -> Row:
    """Dates arrive as counts since 1970 and decimals as base64; they must compare with those of other sources."""
    readable = {}
    for name, value in row.items():
        if name in columns:
            logical_type = str(columns[name].get("name")).rpartition(".")[2]
        else:
            dated = kinds[name] == "date" if name in kinds else _DATE_COLUMN.search(str(name))
            logical_type = "Date" if dated and type(value) is int and abs(value) < _FARTHEST_DAY else ""
        try:
            readable[name] = _convert(value, logical_type, columns.get(name, {}))
        except (ArithmeticError, LookupError, TypeError, ValueError):
            readable[name] = None  # such as PostgreSQL's `infinity`
    return readable


def _convert(value: Any, logical_type: str, column: Row) -> Any:
    if type(value) is int and logical_type == "Date":
        return (_EPOCH + timedelta(days=value)).date().isoformat()
    if type(value) is int and logical_type in _MICROSECONDS:
        return (_EPOCH + timedelta(microseconds=value * _MICROSECONDS[logical_type])).isoformat()
    if type(value) is str and logical_type == "Decimal" and len(value) < 100:
        unscaled = int.from_bytes(base64.b64decode(value), signed=True)
        return str(Decimal(unscaled).scaleb(-int(column["parameters"]["scale"])))
    return value


def may_omit_values(messages: Iterable[bytes | None]) -> bool:
    joined = b"".join(filter(None, messages))
    return any(marker.encode() in joined for marker in _UNAVAILABLE)


def keys_with_omissions(changes: list[Change]) -> set[str]:
    records = (change for change in changes if isinstance(change, Record))
    return {record.key for record in records if any(map(_is_marker, record.attributes.values()))}


def fill_omitted(changes: list[Change], stored: Callable[[str], Record | None]) -> list[Change]:
    """PostgreSQL leaves out a long value that an update did not touch. The record keeps the one it had."""
    latest: dict[str, Record | None] = {}
    filled = []
    for change in changes:
        if isinstance(change, Record):
            if omitted := [name for name, value in change.attributes.items() if _is_marker(value)]:
                earlier = latest[change.key] if change.key in latest else stored(change.key)
                attributes = {name: value for name, value in change.attributes.items() if name not in omitted}
                for name, value in earlier.attributes.items() if earlier else ():
                    if name in omitted:
                        attributes[name] = value
                change = replace(change, attributes=attributes)
            latest[change.key] = change
        else:
            latest[change.key] = None
        filled.append(change)
    return filled


def _is_marker(value: Any) -> bool:
    return (value[0] if isinstance(value, list) and value else value) in _UNAVAILABLE
