"""Reads and writes the options that follow the `?` of a SPEC."""

import json
from typing import TypeVar
from urllib.parse import quote, unquote, urlencode

import msgspec

from memobench.errors import UsageError, unknown

_Options = TypeVar("_Options", bound=msgspec.Struct)


def parse_query(kind: str, query: str, options_type: type[_Options]) -> _Options:
    """Parses `name=value&...`. `kind` is the start of the SPEC, such as `openpi://`, for messages."""
    fields = {field.name: field.type for field in msgspec.inspect.type_info(options_type).fields}  # type: ignore[attr-defined]
    given: dict[str, str] = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        name, value = name.strip().lower().replace("-", "_"), unquote(value).strip() if equals else "true"
        if name not in fields:
            raise unknown(f"{kind} option", name, fields)
        if name in given:
            raise UsageError(f"The option {name} is given twice in {query!r}. Give it once.")
        if isinstance(choices := fields[name], msgspec.inspect.LiteralType):
            value = value.lower()
            if value not in choices.values:
                raise unknown(name, value, map(str, choices.values))
        given[name] = value
    try:
        return msgspec.convert(given, options_type, strict=False)
    except msgspec.ValidationError as error:
        cause, _, name = str(error).rstrip("`").partition(" - at `$.")
        if name == "key_env":
            raise UsageError("key_env takes the name of an environment variable, not the key.") from None
        raise UsageError(f"The {kind} option {name}={given.get(name)} is not valid. {cause}.") from error


def query_string(options: msgspec.Struct, *, without: tuple[str, ...] = ()) -> str:
    """Returns the query string, with its `?`, of the options that are not at their defaults, sorted."""
    given = sorted(msgspec.to_builtins(options).items())
    pairs = [(k, json.dumps(v) if isinstance(v, bool | None) else v) for k, v in given if k not in without]
    return f"?{urlencode(pairs, safe='/:@', quote_via=quote)}" if pairs else ""
