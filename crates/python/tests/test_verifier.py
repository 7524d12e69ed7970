"""Claims, registries and committees."""

from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import quorate
from py_ecc.optimized_bls12_381 import curve_order
from quorate import bls


@pytest.fixture(params=["min-pk", "min-sig"])
def scheme(request):
    return request.param


def keys_and_proofs(scheme, scalars):
    secrets = [bls.SecretKey(scalar, scheme) for scalar in scalars]
    return [secret.public_key() for secret in secrets], [secret.prove_possession() for secret in secrets]


def test_each_form_of_keys_and_each_fault(scheme):
    verifier = bls.Verifier(scheme, dst=b"TAG")
    keys, proofs = keys_and_proofs(scheme, [1, 2, 4, curve_order - 1])
    registry = verifier.registry(keys, proofs=proofs)
    committee = registry.committee([2, 1, 0])
    signature = bls.SecretKey(1 + 4, scheme).sign(b"m", b"TAG")
    table = [
        (None, signature, [(registry.indices([0, 2]), b"m")]),
        (None, signature, [(registry.indices(numpy.array([1, 1, 0])), memoryview(b"m"))]),
        (None, bytearray(signature), [(committee.bitmap(b"\x05"), b"m")]),
        (None, signature, [([keys[0]], b"m"), [registry.indices(range(2, 3)), b"m"]]),
        ("wrong-signature", signature, [(registry.indices([0, 2]), b"n")]),
        ("wrong-signature", bls.SecretKey(5, scheme).sign(b"m"), [(registry.indices([0, 2]), b"m")]),
        ("bad-encoding", b"", [(keys[:1], b"m")]),
        ("infinity", b"\xc0".ljust(len(signature), b"\0"), [(keys[:1], b"m")]),
        ("bad-index", signature, [(registry.indices([4]), b"m")]),
        ("bad-index", signature, [(registry.indices([-4, 2]), b"m")]),
        ("bad-index", signature, [(registry.indices([1 << 32, 2]), b"m")]),
        ("bad-index", signature, [(committee.bitmap(b"\x05\x00"), b"m")]),
        ("no-keys", signature, []),
        ("no-keys", signature, [([], b"m")]),
        ("keys-cancel", signature, [(registry.indices([0, 3]), b"m")]),
    ]
    faults = [row[0] for row in table]
    claims = [row[1:] for row in table]
    assert verifier.faults(claims) == faults
    assert [verifier.faults([claim])[0] for claim in claims] == faults
    assert verifier.verify(iter(claims)) == [fault is None for fault in faults]
    assert verifier.verify([]) == []


def test_a_list_of_several_batches_keeps_its_order():
    good = (bls.Sign(1, b"m"), [([bls.SkToPk(1)], b"m")])
    wanted = [at % 4096 in (0, 4095) for at in range(2 * 16_384 + 1)]
    assert bls.Verifier().verify(good if holds else (b"", []) for holds in wanted) == wanted


def test_a_registry_needs_proofs_and_grows_only_by_good_keys(scheme):
    verifier = bls.Verifier(scheme)
    keys, proofs = keys_and_proofs(scheme, [1, 2, 3])
    with pytest.raises(ValueError, match="possession_checked"):
        verifier.registry(keys)
    registry = verifier.registry(keys[:1], possession_checked=True)
    with pytest.raises(quorate.BadKeyError, match="possession of key 1"):
        registry.add(keys[1:], proofs=[proofs[1], proofs[1]], possession_checked=True)
    with pytest.raises(ValueError, match="2 keys but 1 proofs"):
        registry.add(keys[1:], proofs=proofs[:1])
    with pytest.raises(quorate.BadKeyError, match="key 1"):
        registry.committee([0, 1])
    assert registry.add(keys[1:], proofs=proofs[1:]) == range(1, 3)
    assert len(registry) == 3


def test_a_bad_key_far_down_a_list_is_named():
    with pytest.raises(quorate.BadKeyError, match="key 16390: "):
        bls.Verifier().registry([bls.SkToPk(1)] * 16_390 + [b"junk"], possession_checked=True)


def test_threads_add_keys_to_one_registry():
    verifier = bls.Verifier()
    registry = verifier.registry([], possession_checked=True)

    def add_and_use(scalar):
        indices = registry.add([bls.SkToPk(scalar)], possession_checked=True)
        return verifier.verify([(bls.Sign(scalar, b"m"), [(registry.indices(indices), b"m")])])

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(add_and_use, range(1, 65))) == [[True]] * 64
    assert len(registry) == 64


def test_mistakes_are_named():
    other = bls.Verifier("min-sig").registry([], possession_checked=True)
    for error, words, call in [
        (ValueError, "min-pk", lambda: bls.Verifier("minpk")),
        (ValueError, "empty", lambda: bls.Verifier(dst=b"")),
        (ValueError, "avx2", lambda: bls.Verifier(backend="fast")),
        (ValueError, "at least 1", lambda: bls.Verifier(threads=0)),
        (ValueError, "at most 1024", lambda: bls.Verifier(threads=1025)),
        (ValueError, "another scheme", lambda: bls.Verifier().verify([(b"", [(other.indices([0]), b"")])])),
        (TypeError, "a message must be bytes, not str", lambda: bls.Verifier().verify([(b"", [([], "m")])])),
        (TypeError, "list of keys must be bytes, not int", lambda: bls.Verifier().verify([(b"", [(b"key", b"")])])),
        (TypeError, r"pair \(signature, parts\)", lambda: bls.Verifier().verify([(b"", [], b"")])),
        (TypeError, "Committee.bitmap", lambda: other.indices(b"\x01")),
    ]:
        with pytest.raises(error, match=words):
            call()
