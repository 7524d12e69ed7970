"""What the converters share: reading another chain's JSON, and writing a set and certificates."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]

WHITE_SPACE = re.compile(r"\s*")


class Unusable(Exception):
    """Input that cannot be converted, with the cause in words."""


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Names `place` in any fault of the input that is met inside."""
    try:
        yield
    except KeyError as missing:
        raise Unusable(f"{place}: `{missing.args[0]}` is missing") from None
    except (Unusable, OSError, ValueError, TypeError, RecursionError) as fault:
        raise Unusable(f"{place}: {fault}") from None


def read_objects(path: Path) -> list[Json]:
    """The objects of a file that holds one, several in a row, or an array of them."""
    with reading(path):
        text = path.read_bytes().decode("utf-8-sig")
        decoder = json.JSONDecoder()
        objects: list[Json] = []
        position = skip_white_space(text, 0)
        while position < len(text):
            value, end = decoder.raw_decode(text, position)
            objects += value if isinstance(value, list) else [value]
            position = skip_white_space(text, end)
        if not objects or not all(isinstance(value, dict) for value in objects):
            raise Unusable("expected JSON objects")
        return objects


def skip_white_space(text: str, position: int) -> int:
    match = WHITE_SPACE.match(text, position)
    return match.end() if match else position


def read_object(path: Path) -> Json:
    objects = read_objects(path)
    if len(objects) != 1:
        raise Unusable(f"{path}: expected one JSON object, not {len(objects)}")
    return objects[0]


def integer(fields: Json, name: str, bits: int = 64) -> int:
    """A field that is a JSON integer or a decimal string. A float has lost digits, and is refused."""
    text = str(fields[name])
    if not (text.isascii() and text.isdigit() and int(text) < 1 << bits):
        raise Unusable(f"`{name}` must be a whole number below 2^{bits}, in digits")
    return int(text)


def raw(fields: Json, name: str, *lengths: int) -> bytes:
    """A field that is hex or an array of bytes, of one of these lengths if any are given."""
    value = fields[name]
    with reading(f"`{name}`"):
        if not isinstance(value, str | list):
            raise Unusable("expected hex or an array of bytes")
        found = bytes.fromhex(value.lower().removeprefix("0x")) if isinstance(value, str) else bytes(value)
        if lengths and len(found) not in lengths:
            raise Unusable(f"expected {' or '.join(map(str, lengths))} bytes, not {len(found)}")
        return found


def convert_each(paths: list[Path], convert: Callable[[Json], Json]) -> list[Json]:
    """A certificate for each object. One that cannot be converted keeps its place, as `invalid malformed`."""
    certificates = []
    for path in paths:
        for number, native in enumerate(read_objects(path), start=1):
            try:
                with reading(f"{path}, record {number}"):
                    certificates.append(convert(native))
            except Unusable as fault:
                print(f"warning: {fault}", file=sys.stderr)
                certificates.append({"unreadable": str(fault)})
    return certificates


def foreign_certificate(epoch: int, message: bytes, signers: list[int], signature: bytes) -> Json:
    return {
        "kind": "foreign",
        "epoch": epoch,
        "message": message.hex(),
        "signers": signers,
        "signature": signature.hex(),
    }


def write_files(directory: Path, files: dict[str, bytes]) -> None:
    """Writes nothing if a file of one of these names holds something else."""
    with reading(directory):
        for name, content in files.items():
            if (directory / name).exists() and (directory / name).read_bytes() != content:
                raise Unusable(f"{name} holds something else, and is never replaced")
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            if not (directory / name).exists():
                (directory / name).write_bytes(content)


def write_chain(directory: Path, validator_set: Json, certificates: list[Json]) -> None:
    lines = "".join(json.dumps(certificate) + "\n" for certificate in certificates)
    set_json = json.dumps(validator_set, indent=1) + "\n"
    write_files(directory, {"set.json": set_json.encode(), "certificates.jsonl": lines.encode()})


def run(main: Callable[[], None]) -> None:
    """Ends with status 2, as `quorate` does, if the input cannot be used."""
    try:
        main()
    except Unusable as fault:
        print(f"error: {fault}", file=sys.stderr)
        sys.exit(2)
