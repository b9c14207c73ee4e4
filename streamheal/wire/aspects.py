"""An aspect's JSON, read and written so that every value stays as it was."""

from operator import attrgetter
from typing import Any

import msgspec

from streamheal.errors import UnreadableError

# A float is kept as its text, so that none is rounded on the way through.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
dump_aspect = msgspec.json.Encoder().encode


class _SchemaField(msgspec.Struct, gc=False, rename="camel"):
    """The one member of a schema's field that the table keeps."""

    field_path: str


class _SchemaFields(msgspec.Struct, gc=False):
    """The one member of schemaMetadata that the table keeps."""

    fields: list[_SchemaField]


_decode_schema = msgspec.json.Decoder(_SchemaFields).decode
_path_of = attrgetter("field_path")


def parse_aspect(text: bytes | str) -> Any:
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UnreadableError("bad_json", f"the aspect is not JSON: {error}") from None
    except RecursionError:
        raise UnreadableError("bad_json", "the aspect is nested too deeply") from None


def json_size(value: object) -> int:
    return len(dump_aspect(value))


def may_have_foreign_keys(schema: bytes) -> bool:
    """Without parsing it. Each key has `foreignDataset`, and no serializer escapes a member's letters."""
    return b'"foreignDataset"' in schema


def field_paths(schema: bytes) -> tuple[str, ...] | None:
    """The columns of a schemaMetadata aspect, without building the rest. None for an unusual shape."""
    try:
        return tuple(map(_path_of, _decode_schema(schema).fields))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
