"""Seeded sets and certificates, for tests and measurements."""

from __future__ import annotations

import copy
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Traffic(TypedDict, total=False):
    """What shapes a workload's certificates."""

    certificates: int
    relays: float
    absent: float
    churn: float
    invalid: float
    rivals: float
    frontier_only: bool
    task_bytes: int


class Shape(Traffic, total=False):
    """What shapes its sets too."""

    validators: int
    epochs: int
    skew: float
    weights: Sequence[int]
    scheme: str
    seed: int


class Workload:
    """What `quorate generate` makes, with the same options and defaults. Its secret keys follow from the seed.

    `validators`, `epochs`, `skew`, `scheme` and `seed` shape the sets. A list of `weights` takes the place of
    `validators` and `skew`.

    `certificates` is their number. `relays` and `absent` are shares of the validators, and `invalid` and `rivals` of
    the certificates, each from 0 to 1. `churn` is a validator's chance of drawing its role afresh for a certificate.
    `frontier_only` makes each relay an observer, as in a protocol without closures. `task_bytes` pads the tasks' names.
    """

    def __init__(self, **shape: Unpack[Shape]) -> None:
        self._native = _native.Workload(dict(shape))

    def vary(self, **traffic: Unpack[Traffic]) -> Workload:
        """Other certificates from the same sets, without making their keys again."""
        varied = copy.copy(self)
        varied._native = self._native.vary(dict(traffic))
        return varied

    def sets(self) -> _native.Sets:
        """The set of each epoch, ready to verify with."""
        return self._native.sets()

    def set_dicts(self) -> list[dict[str, Any]]:
        """The set of each epoch as its JSON file gives it. This signs a proof of possession for each validator."""
        return [json.loads(file) for file in self._native.set_files()]

    def certificates(self) -> list[dict[str, Any]]:
        """The certificates, as dicts."""
        return [json.loads(line) for line in self._native.certificate_file(False).splitlines()]

    def archive(self) -> bytes:
        """The certificates as a binary archive, which is the fastest form to verify."""
        return self._native.certificate_file(True)
