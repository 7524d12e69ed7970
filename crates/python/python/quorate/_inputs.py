"""Takes sets and certificates in the forms that callers have them in, and gives results back as dicts."""

import io
import json
import os
from collections.abc import Iterable, Mapping
from typing import IO, Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | bytearray | memoryview
Item: TypeAlias = Path | Buffer | Mapping[str, Any]
Input: TypeAlias = Item | IO[bytes] | IO[str] | Iterable[Item]
# A path, or a name for messages, some bytes, and whether they are exactly one JSON object.
Given: TypeAlias = str | tuple[str, bytes, bool]


def _plain(value: object) -> object:
    """What JSON holds in place of a value that it has no form for."""
    if isinstance(value, Buffer):
        return "0x" + value.hex()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


_ENCODER = json.JSONEncoder(default=_plain, separators=(",", ":"))


def _one(item: object, name: str, *, is_listed: bool) -> Given:
    if isinstance(item, str | os.PathLike):
        return os.fsdecode(item)
    if isinstance(item, Buffer):
        return name, bytes(item), is_listed
    if not isinstance(item, Mapping):
        raise TypeError(f"{name} must be a path, bytes or a dict, not {type(item).__name__}")
    try:
        return name, _ENCODER.encode(item).encode(), True
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None


def given(argument: Input, name: str) -> list[Given]:
    """The argument called `name`, as the native module takes it."""
    if isinstance(argument, io.IOBase):
        content = argument.read()
        return [(name, content.encode() if isinstance(content, str) else content, False)]
    if isinstance(argument, str | Buffer | Mapping) or not isinstance(argument, Iterable):
        return [_one(argument, name, is_listed=False)]
    return [_one(item, f"{name}[{at}]", is_listed=True) for at, item in enumerate(argument)]


def rows(pages: Iterable[str]) -> list[dict[str, Any]]:
    """The objects of some JSON arrays."""
    return [row for page in pages for row in json.loads(page)]
