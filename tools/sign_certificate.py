"""Signs a task's commit, lock and result with py_ecc, following docs/protocol.md and sharing no code with Quorate.

    pip install py_ecc
    python3 tools/sign_certificate.py [--scheme min-sig] DIR
    quorate verify --validators DIR/set.json --task example --output DIR/output DIR/certificates.jsonl

The keys are public and there is no signing guard: this shows the bytes, and is no validator.
"""

import argparse
import hashlib
import json
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from native import run, write_files
from py_ecc.bls.ciphersuites import G2ProofOfPossession
from py_ecc.bls.g2_primitives import G1_to_pubkey, G2_to_signature
from py_ecc.bls.hash_to_curve import hash_to_G1, hash_to_G2
from py_ecc.optimized_bls12_381.optimized_curve import G1, G2, add, multiply

CHAIN, EPOCH, WEIGHTS = "python", 0, [3, 3, 2, 2]
OBSERVERS, RELAYS = [0, 1, 3], [2]
VIEW, INDEX, TASK, ASSIGNEE, OUTPUT = 2, 1, "example", "wörker", b"42\n"
SECRETS = [G2ProofOfPossession.KeyGen(bytes([index]) * 32) for index in range(len(WEIGHTS))]


@dataclass(frozen=True)
class Group:
    name: str
    generator: Any
    hash_to: Any
    compress: Any


GROUP_1 = Group("G1", G1, hash_to_G1, G1_to_pubkey)
GROUP_2 = Group("G2", G2, hash_to_G2, G2_to_signature)


@dataclass(frozen=True)
class Scheme:
    keys: Group
    signatures: Group

    def public_key(self, secret: int) -> bytes:
        return bytes(self.keys.compress(multiply(self.keys.generator, secret)))

    def aggregate(self, purpose: str, signers: list[tuple[int, bytes]]) -> bytes:
        """The sum of each secret's signature of its message. `purpose` is SIG for messages and POP for proofs."""
        group = self.signatures
        tag = f"BLS_{purpose}_BLS12381{group.name}_XMD:SHA-256_SSWU_RO_POP_".encode()
        points = [multiply(group.hash_to(message, tag, hashlib.sha256), secret) for secret, message in signers]
        return bytes(group.compress(reduce(add, points)))


SCHEMES = {"min-pk": Scheme(GROUP_1, GROUP_2), "min-sig": Scheme(GROUP_2, GROUP_1)}


def integer(value: int) -> bytes:
    return value.to_bytes(8, "big")


def sized(value: str | bytes) -> bytes:
    raw = value.encode() if isinstance(value, str) else value
    return integer(len(raw)) + raw


def tagged(tag: str, *parts: bytes) -> bytes:
    return hashlib.sha256(sized("quorate/v1/" + tag) + b"".join(parts)).digest()


def certificate(scheme: Scheme, kind: str, statement: bytes, witness: bytes = b"", **fields: int | str) -> str:
    """Observers of a result also sign its witness; for other kinds that is empty."""
    signers = [(SECRETS[index], tagged("observe", statement, witness)) for index in OBSERVERS]
    signers += [(SECRETS[index], tagged("relay", statement)) for index in RELAYS]
    signed = {"observers": OBSERVERS, "relays": RELAYS, "signature": scheme.aggregate("SIG", signers).hex()}
    extra = {"witness": witness.hex()} if witness else {}
    return json.dumps({"kind": kind, "epoch": EPOCH, "index": INDEX, **fields, **extra, **signed})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path, help="made if missing; existing files are never replaced")
    parser.add_argument("--scheme", choices=SCHEMES, default="min-pk")
    arguments = parser.parse_args()
    scheme = SCHEMES[arguments.scheme]

    keys = [scheme.public_key(secret) for secret in SECRETS]
    max_faulty = (sum(WEIGHTS) - 1) // 3
    head = [integer(value) for value in (EPOCH, max_faulty, sum(WEIGHTS) - max_faulty, len(keys))]
    members = [key + integer(weight) for key, weight in zip(keys, WEIGHTS)]
    set_id = tagged("set", sized(CHAIN), *head, *members)
    validators = [
        {"pubkey": key.hex(), "pop": scheme.aggregate("POP", [(secret, key)]).hex(), "weight": weight}
        for key, secret, weight in zip(keys, SECRETS, WEIGHTS)
    ]

    plan = hashlib.sha256(b"print(6 * 7)").digest()
    commitment = tagged("commitment", set_id, integer(INDEX), sized(TASK), plan, sized(ASSIGNEE))
    witness = tagged("witness", commitment, sized(OUTPUT))
    digest = tagged("digest", witness)
    commit = tagged("commit", set_id, integer(VIEW), commitment)
    lock = tagged("lock", set_id, integer(VIEW), integer(INDEX), commitment)
    result = tagged("result", set_id, integer(EPOCH), integer(INDEX), sized(TASK), plan, commitment, digest)
    lines = [
        certificate(scheme, "commit", commit, view=VIEW, task=TASK, plan=plan.hex(), assignee=ASSIGNEE),
        certificate(scheme, "lock", lock, view=VIEW, commitment=commitment.hex()),
        certificate(
            scheme,
            "result",
            result,
            witness,
            task=TASK,
            plan=plan.hex(),
            commitment=commitment.hex(),
            digest=digest.hex(),
        ),
    ]

    files = {
        "set.json": json.dumps(
            {"chain": CHAIN, "epoch": EPOCH, "scheme": arguments.scheme, "validators": validators}
        ).encode(),
        "certificates.jsonl": "".join(line + "\n" for line in lines).encode(),
        "output": OUTPUT,
    }
    write_files(arguments.directory, files)


if __name__ == "__main__":
    run(main)
