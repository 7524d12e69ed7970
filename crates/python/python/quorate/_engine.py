"""Sets, and the verdicts of certificates."""

import functools
from typing import Any

from . import _native
from ._inputs import Input, given, rows
from ._native import Sets


class Engine:
    """Verifies certificates. Threads may share it, and a forked child may go on using it.

    `backend` is "auto", "ifma", "avx2", "blst" or "portable". With `threads` it gets that many of its own, and otherwise
    it shares the package's, of which there is one for each core.
    """

    def __init__(self, *, backend: str = "auto", threads: int | None = None) -> None:
        self._native = _native.Engine(backend, threads)

    @property
    def backend(self) -> str:
        """The arithmetic that it runs on, which is never "auto"."""
        return self._native.backend()

    def load_sets(self, sets: Sets | Input) -> Sets:
        """Like `quorate.load_sets`, on this engine."""
        if isinstance(sets, Sets):
            return sets
        files = given(sets, "sets")
        if not files:
            raise ValueError("at least one validator set is needed")
        return self._native.load_sets(files)

    def verify(self, sets: Sets | Input, certificates: Input, *, stateless: bool = False) -> list[dict[str, Any]]:
        """Like `quorate.verify`, on this engine."""
        return rows(self._native.verify(self.load_sets(sets), given(certificates, "certificates"), stateless))

    def __repr__(self) -> str:
        return f"<Engine on {self.backend}>"


@functools.cache
def default_engine() -> Engine:
    return Engine()


def load_sets(sets: Sets | Input) -> Sets:
    """Reads validator sets, and checks their keys and proofs of possession.

    `sets` is a path, a file's bytes or a dict, or a list of these. Raises SetError for a set that breaks a rule,
    FormatError for one that cannot be read, and OSError for a file that cannot be opened.
    """
    return default_engine().load_sets(sets)


def verify(sets: Sets | Input, certificates: Input, stateless: bool = False) -> list[dict[str, Any]]:
    """Gives each certificate the last line that `quorate verify --json` would print for it, as a dict.

    `sets` is what `load_sets` takes or gives. `certificates` is a path, an open file, a file's bytes or a dict, or a list
    of paths, dicts and bytes. In a list, each dict or bytes is one JSON certificate and gets exactly one line.

    A ledger that lasts for this call decides which are "final". With `stateless` none runs, and "certified" is then no
    licence to act. A bad certificate gets a verdict, and raises nothing.
    """
    return default_engine().verify(sets, certificates, stateless=stateless)
