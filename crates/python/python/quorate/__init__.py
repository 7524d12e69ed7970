"""Verifies aggregated BLS certificates from large, stake-weighted validator sets.

`verify` gives certificates their verdicts, a `Ledger` keeps them between calls, and a `Workload` makes some up.
`quorate.bls` is the batch verifier underneath, for any protocol on BLS12-381.
"""

from . import bls
from ._engine import Engine, load_sets, verify
from ._errors import BackendError, BadKeyError, Error, FormatError, LedgerError, SetError
from ._ledger import Ledger
from ._native import VERSION, Sets
from ._workload import Workload

__version__ = VERSION

__all__ = [
    "BackendError",
    "BadKeyError",
    "Engine",
    "Error",
    "FormatError",
    "Ledger",
    "LedgerError",
    "SetError",
    "Sets",
    "Workload",
    "bls",
    "load_sets",
    "verify",
]
