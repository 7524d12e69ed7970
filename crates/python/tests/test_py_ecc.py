"""Each call gives what py_ecc gives, or raises what a program written for py_ecc catches."""

import pickle

import pytest
from eth_utils import ValidationError
from py_ecc.bls import G2ProofOfPossession
from py_ecc.optimized_bls12_381 import curve_order
from quorate import bls

A, B, MINUS_A = (bls.SkToPk(secret) for secret in (5, 6, curve_order - 5))
BY_A, BY_B, BY_MINUS_A = (bls.Sign(secret, b"m") for secret in (5, 6, curve_order - 5))
NO_KEY, NO_SIGNATURE = (b"\xc0".ljust(length, b"\0") for length in (48, 96))
# On their curves, and outside their groups.
STRAY_KEY = b"\x80" + (4).to_bytes(47, "big")
STRAY_SIGNATURE = b"\x80" + (2).to_bytes(95, "big")

CALLS = {
    "a derived key": ("KeyGen", bytes(range(32)), b"info"),
    "the largest secret": ("SkToPk", curve_order - 1),
    "a secret of zero": ("SkToPk", 0),
    "a negative secret": ("SkToPk", -1),
    "the order as a secret": ("SkToPk", curve_order),
    "a huge secret": ("PopProve", 1 << 300),
    "bytes as a secret": ("Sign", bytes(31) + b"\1", b"m"),
    "an empty message": ("Sign", 5, b""),
    "signing text": ("Sign", 5, "m"),
    "a proof": ("PopProve", 5),
    "a good proof": ("PopVerify", A, bls.PopProve(5)),
    "a signature as a proof": ("PopVerify", A, bls.Sign(5, A)),
    "a proof of infinity": ("PopVerify", NO_KEY, NO_SIGNATURE),
    "a good key": ("KeyValidate", A),
    "a key in a bytearray": ("KeyValidate", bytearray(A)),
    "an empty key": ("KeyValidate", b""),
    "infinity as a key": ("KeyValidate", NO_KEY),
    "a key outside its group": ("KeyValidate", STRAY_KEY),
    "a good signature": ("Verify", A, b"m", BY_A),
    "another's signature": ("Verify", A, b"m", BY_B),
    "infinity throughout": ("Verify", NO_KEY, b"m", NO_SIGNATURE),
    "a signature outside its group": ("Verify", A, b"m", STRAY_SIGNATURE),
    "a short signature": ("Verify", A, b"m", BY_A[:95]),
    "a message in a bytearray": ("Verify", A, bytearray(b"m"), BY_A),
    "no key at all": ("Verify", None, b"m", BY_A),
    "a sum": ("Aggregate", (BY_A, BY_B, BY_A)),
    "a sum of nothing": ("Aggregate", []),
    "a sum that cancels": ("Aggregate", [BY_A, BY_MINUS_A]),
    "a sum with infinity": ("Aggregate", [NO_SIGNATURE, BY_A]),
    "a sum outside the group": ("Aggregate", [BY_A, STRAY_SIGNATURE]),
    "a sum with a short signature": ("Aggregate", [BY_A, b""]),
    "a sum with junk": ("Aggregate", [BY_A, bytes(96)]),
    "no keys": ("FastAggregateVerify", [], b"m", NO_SIGNATURE),
    "keys that cancel": ("FastAggregateVerify", [A, MINUS_A], b"m", NO_SIGNATURE),
    "some keys that cancel": ("FastAggregateVerify", [A, MINUS_A, B], b"m", BY_B),
    "infinity among the keys": ("FastAggregateVerify", [A, NO_KEY], b"m", BY_A),
    "a repeated key": ("FastAggregateVerify", [A, A], b"m", bls.Sign(10, b"m")),
    "no parts": ("AggregateVerify", [], [], NO_SIGNATURE),
    "a message too few": ("AggregateVerify", [A, B], [b"m"], BY_A),
    "parts that cancel": ("AggregateVerify", [A, MINUS_A], [b"m", b"m"], NO_SIGNATURE),
    "parts that do not cancel": ("AggregateVerify", [A, MINUS_A], [b"m", b"n"], NO_SIGNATURE),
    "some parts that cancel": ("AggregateVerify", [A, MINUS_A, B], [b"n", b"n", b"m"], BY_B),
    "infinity in a part": ("AggregateVerify", [A, NO_KEY], [b"m", b"n"], BY_A),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS.keys())
def test_call(call):
    name, *arguments = call
    try:
        expected = getattr(G2ProofOfPossession, name)(*arguments)
    except (ValidationError, ValueError) as error:
        with pytest.raises(type(error)) as raised:
            getattr(bls, name)(*arguments)
        assert isinstance(pickle.loads(pickle.dumps(raised.value)), type(error))
    else:
        result = getattr(bls, name)(*arguments)
        assert (type(result), result) == (type(expected), expected)


def test_the_stray_points_are_on_their_curves():
    claims = [(BY_A, [([STRAY_KEY], b"m")]), (STRAY_SIGNATURE, [([A], b"m")])]
    assert bls.Verifier().faults(claims) == ["not-in-group"] * 2


def test_the_tags():
    assert (bls.DST, bls.POP_TAG) == (G2ProofOfPossession.DST, G2ProofOfPossession.POP_TAG)
