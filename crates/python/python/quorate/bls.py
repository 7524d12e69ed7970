"""BLS12-381 signatures for any protocol: a batch verifier, and the functions of py_ecc's `G2ProofOfPossession`.

The capitalised functions have py_ecc's arguments and results, so they take only `bytes`, and only compressed points. To
check more than one signature, `Verifier.verify` is much faster.
"""

import functools
import sys
from collections.abc import Sequence

from . import _native
from ._errors import Error
from ._native import Committee, Keys, Registry, SecretKey, Verifier

__all__ = [
    "DST",
    "POP_TAG",
    "Aggregate",
    "AggregateVerify",
    "Committee",
    "FastAggregateVerify",
    "KeyGen",
    "KeyValidate",
    "Keys",
    "PopProve",
    "PopVerify",
    "Registry",
    "SecretKey",
    "Sign",
    "SkToPk",
    "ValidationError",
    "Verifier",
    "Verify",
]

DST = b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_"
POP_TAG = b"BLS_POP_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_"

_KEY_BYTES = 48
_SIGNATURE_BYTES = 96
_INFINITY = b"\xc0".ljust(_SIGNATURE_BYTES, b"\0")


class ValidationError(Error, ValueError):
    """An argument that py_ecc refuses too. In a program that has imported eth_utils, it is also that one's class."""


def _refusal(cause: str) -> Exception:
    # A program that catches py_ecc's exception has imported it. Importing it here would take a large part of a second.
    theirs = getattr(sys.modules.get("eth_utils"), "ValidationError", None)
    if theirs is None:
        return ValidationError(cause)
    members = {"__module__": __name__, "__reduce__": lambda _: (_refusal, (cause,))}
    both: type[Exception] = type("ValidationError", (ValidationError, theirs), members)
    return both(cause)


def _has_length(point: object, length: int) -> bool:
    return isinstance(point, bytes) and len(point) == length


def _secret(scalar: int) -> SecretKey:
    try:
        return SecretKey(scalar)
    except (TypeError, ValueError):
        raise _refusal("a secret key is an integer above 0 and below the group's order") from None


@functools.cache
def _verifier(dst: bytes) -> Verifier:
    return Verifier("min-pk", dst)


def _holds(signature: bytes, parts: list[tuple[Sequence[bytes], bytes]], dst: bytes = DST) -> bool:
    for keys, message in parts:
        if not isinstance(message, bytes) or not all(_has_length(key, _KEY_BYTES) for key in keys):
            return False
    return _has_length(signature, _SIGNATURE_BYTES) and _verifier(dst).verify([(signature, parts)])[0]


def KeyGen(IKM: bytes, key_info: bytes = b"") -> int:
    """Derives a secret key from at least 32 secret, random bytes."""
    return int.from_bytes(_native.derive_secret(IKM, key_info), "big")


def SkToPk(privkey: int) -> bytes:
    """The public key of a secret key."""
    return _secret(privkey).public_key()


def KeyValidate(PK: bytes) -> bool:
    """Whether a key is a finite point of its group."""
    return len(PK) == _KEY_BYTES and _native.is_key(bytes(PK))


def Sign(SK: int, message: bytes) -> bytes:
    """The signature of a message."""
    if not isinstance(message, bytes):
        raise _refusal(f"a message must be bytes, not {type(message).__name__}")
    return _secret(SK).sign(message)


def Verify(PK: bytes, message: bytes, signature: bytes) -> bool:
    """Whether this key signed this message."""
    return _holds(signature, [([PK], message)])


def Aggregate(signatures: Sequence[bytes]) -> bytes:
    """The sum of one or more signatures. Raises ValueError for one that is not a point of the curve."""
    if len(signatures) == 0:
        raise _refusal("there are no signatures to aggregate")
    for at, signature in enumerate(signatures):
        if not _has_length(signature, _SIGNATURE_BYTES):
            raise _refusal(f"signature {at} is not {_SIGNATURE_BYTES} bytes")
    return _native.sum_signatures(list(signatures))


def AggregateVerify(PKs: Sequence[bytes], messages: Sequence[bytes], signature: bytes) -> bool:
    """Whether each key signed its own message. The keys' proofs of possession are yours to check."""
    if len(PKs) != len(messages) or len(PKs) == 0:
        return False
    parts: list[tuple[Sequence[bytes], bytes]] = [([key], message) for key, message in zip(PKs, messages)]
    if isinstance(signature, bytes) and signature == _INFINITY:
        # py_ecc accepts infinity where the parts cancel, and a claim never does. Adding one more key's signature to both
        # sides gives a claim with the same answer.
        parts.append(([SkToPk(1)], b""))
        signature = Sign(1, b"")
    return _holds(signature, parts)


def FastAggregateVerify(PKs: Sequence[bytes], message: bytes, signature: bytes) -> bool:
    """Whether all the keys signed this message. Their proofs of possession are yours to check."""
    return _holds(signature, [(list(PKs), message)])


def PopProve(SK: int) -> bytes:
    """The proof of possession of a secret key."""
    return _secret(SK).prove_possession()


def PopVerify(PK: bytes, proof: bytes) -> bool:
    """Whether a proof of possession is this key's."""
    return _holds(proof, [([PK], PK)], POP_TAG)
