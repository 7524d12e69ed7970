"""A ledger that stays open between calls."""

import json
import os
from typing import Any

from . import _native
from ._engine import Engine, default_engine
from ._inputs import Buffer, Input, Path, given, rows
from ._native import Sets

# The feed is read this many changes at a time, so that it can be interrupted.
_PAGE = 4096


class Ledger:
    """Decides which certificates are final, and remembers them between calls.

    It trusts the set of the lowest epoch. With a `directory` it is stored there, as by `quorate verify --state`, and a
    stored one needs no `sets`. With `read_only` it follows a directory that another process may be writing to.

    Threads may share it. A forked child must open its own.
    """

    def __init__(
        self,
        sets: Sets | Input | None = None,
        directory: Path | None = None,
        *,
        read_only: bool = False,
        engine: Engine | None = None,
    ) -> None:
        if read_only and (directory is None or sets is not None):
            raise ValueError("a read-only ledger takes a directory, and no sets")
        self._engine = engine or default_engine()
        loaded = None if sets is None else self._engine.load_sets(sets)
        path = None if directory is None else os.fsdecode(directory)
        self._native = _native.Ledger(self._engine._native, loaded, path, read_only)

    def verify(self, certificates: Input) -> list[dict[str, Any]]:
        """Like `quorate.verify`. `feed` tells what this call changes about the certificates of earlier ones.

        If the call raises, the ledger keeps the batches that it has applied. Giving them again is harmless.
        """
        return rows(self._native.verify(given(certificates, "certificates")))

    def add_sets(self, sets: Sets | Input) -> None:
        """Adds sets of later epochs. Each is trusted once a final handover names it."""
        self._native.add_sets(self._engine.load_sets(sets))

    def task(self, task: str) -> dict[str, Any]:
        """The state of a task. Its result may be acted on only if its "status" is "final"."""
        state: dict[str, Any] = json.loads(self._native.task(task))
        return state

    def is_final_output(self, task: str, output: Buffer) -> bool:
        """Whether the task has a final result, and it is of this output."""
        return self._native.is_final_output(task, bytes(memoryview(output)))

    @property
    def cursor(self) -> int:
        """The cursor of the last change, or 0."""
        return self._native.cursor()

    def feed(self, after: int = 0, limit: int | None = None) -> list[dict[str, Any]]:
        """The changes of verdict that follow the cursor `after`, oldest first, as `quorate feed --json` prints them."""
        changes: list[dict[str, Any]] = []
        while True:
            wanted = _PAGE if limit is None else min(_PAGE, limit - len(changes))
            page = rows(self._native.feed(after + len(changes), wanted))
            if not page:
                return changes
            changes += page

    def close(self) -> None:
        """Lets another writer have the directory. Every verdict is on disk before it is returned, with or without this."""
        self._native.close()

    def __enter__(self) -> "Ledger":  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
