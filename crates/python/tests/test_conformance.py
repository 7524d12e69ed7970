"""The conformance cases and Ethereum's BLS vectors."""

import json
import os
import pathlib
import subprocess
import sys

import pytest
import quorate
from quorate import bls

SHARED = pathlib.Path(os.environ["QUORATE_SHARED"])
FOLDERS = ["conformance/cases", "conformance/schemes", "data/chains"]
CASES = [case for folder in FOLDERS for case in sorted((SHARED / folder).iterdir())]
COMMAND = pathlib.Path(sys.executable).with_name("quorate")


@pytest.mark.parametrize("stateless", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, stateless):
    expected = json.loads((case / "expected.json").read_text())
    sets = sorted(case.glob("set-*.json"))
    if expected.get("refused"):
        with pytest.raises(quorate.FormatError, match=r"set-\d+\.json"):
            quorate.verify(sets, case / "certificates.jsonl", stateless=stateless)
        return
    lines = quorate.verify(sets, case / "certificates.jsonl", stateless=stateless)
    wanted = [verdict.split() for verdict in expected["stateless" if stateless else "ledger"]]
    assert [line["seq"] for line in lines] == list(range(len(wanted)))
    assert [[line["verdict"], line.get("reason")][: len(want)] for line, want in zip(lines, wanted)] == wanted


@pytest.mark.parametrize("name", ["bad-certificates", "out-of-order", "result-equivocation"])
def test_lines_are_the_last_that_the_installed_command_prints(name):
    case = SHARED / "conformance/cases" / name
    arguments = ["verify", "--json", "--validators", case / "set-0.json", case / "certificates.jsonl"]
    printed = subprocess.run([COMMAND, *arguments], capture_output=True, check=False).stdout
    last = {line["seq"]: line for line in map(json.loads, printed.splitlines())}
    assert quorate.verify(case / "set-0.json", case / "certificates.jsonl") == list(last.values())


def decoded(value):
    if isinstance(value, dict):
        return {name: decoded(field) for name, field in value.items()}
    if isinstance(value, list):
        return [decoded(item) for item in value]
    return bytes.fromhex(value.removeprefix("0x")) if isinstance(value, str) else value


def batch_verify(given):
    items = zip(given["signatures"], given["pubkeys"], given["messages"])
    return all(bls.Verifier().verify([(signature, [([key], message)]) for signature, key, message in items]))


def decodes(signature, key):
    """These vectors count infinity as a point."""
    return bls.Verifier().faults([(signature, [([key], b"")])])[0] not in ("bad-encoding", "not-in-group")


HANDLERS = {
    "aggregate": bls.Aggregate,
    "aggregate_verify": lambda given: bls.AggregateVerify(given["pubkeys"], given["messages"], given["signature"]),
    "batch_verify": batch_verify,
    "deserialization_G1": lambda given: decodes(bls.PopProve(1), given["pubkey"]),
    "deserialization_G2": lambda given: decodes(given["signature"], bls.SkToPk(1)),
    "fast_aggregate_verify": lambda given: bls.FastAggregateVerify(
        given["pubkeys"], given["message"], given["signature"]
    ),
    "sign": lambda given: bls.Sign(int.from_bytes(given["privkey"], "big"), given["message"]),
    "verify": lambda given: bls.Verify(given["pubkey"], given["message"], given["signature"]),
}
VECTORS = SHARED / "data/vectors/ethereum-bls"


@pytest.mark.parametrize(
    "path", [path for name in HANDLERS for path in sorted((VECTORS / name).iterdir())], ids=lambda path: path.stem
)
def test_ethereum_vector(path):
    vector = decoded(json.loads(path.read_text()))
    handler = HANDLERS[path.parent.name]
    if vector["output"] is None:
        with pytest.raises(bls.ValidationError):
            handler(vector["input"])
    else:
        assert handler(vector["input"]) == vector["output"]


@pytest.mark.parametrize("path", sorted((VECTORS / "hash_to_G2").iterdir()), ids=lambda path: path.stem)
def test_ethereum_hash(path):
    """The signature by the key 1 is the hash itself."""
    vector = json.loads(path.read_text())
    point = bls.SecretKey(1).sign(
        vector["input"]["msg"].encode(), b"QUUX-V01-CS02-with-BLS12381G2_XMD:SHA-256_SSWU_RO_"
    )
    x, y = (decoded(vector["output"][name].split(","))[::-1] for name in "xy")
    assert bytes([point[0] & 0x1F]) + point[1:] == b"".join(x)
    assert bls.Verifier(dst=b"QUUX-V01-CS02-with-BLS12381G2_XMD:SHA-256_SSWU_RO_").verify(
        [(b"".join(x + y), [([bls.SkToPk(1)], vector["input"]["msg"].encode())])]
    ) == [True]
