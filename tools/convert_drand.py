"""Converts a drand chain's `info` and rounds into a foreign set and certificates.

python3 tools/convert_drand.py --chain-hash HASH info.json rounds.jsonl --to DIR
quorate verify --validators DIR/set.json DIR/certificates.jsonl
"""

import argparse
import hashlib
from dataclasses import dataclass
from pathlib import Path

from native import (
    Json,
    Unusable,
    convert_each,
    foreign_certificate,
    integer,
    raw,
    read_object,
    reading,
    run,
    write_chain,
)

G1_TAG = "BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"
G2_TAG = "BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_NUL_"


@dataclass(frozen=True)
class Scheme:
    name: str
    dst: str
    # Whether a round's message covers the signature of the round before it.
    chained: bool = False


SCHEMES = {
    "pedersen-bls-chained": Scheme("min-pk", G2_TAG, chained=True),
    "pedersen-bls-unchained": Scheme("min-pk", G2_TAG),
    # This one signs in G1 under the tag of G2.
    "bls-unchained-on-g1": Scheme("min-sig", G2_TAG),
    "bls-unchained-g1-rfc9380": Scheme("min-sig", G1_TAG),
}


def scheme_of(info: Json) -> Scheme:
    name = info.get("schemeID", "pedersen-bls-chained")
    if name not in SCHEMES:
        raise Unusable(f"`schemeID` is {name!r}; those on BLS12-381 are {', '.join(SCHEMES)}")
    return SCHEMES[name]


def beacon_id(info: Json) -> str:
    return str(dict(info.get("metadata") or {}).get("beaconID") or "default")


def chain_hash(info: Json) -> bytes:
    """What drand names a chain by. It covers the key, so it is all that a user must get from a source they trust."""
    name = beacon_id(info)
    parts = [
        integer(info, "period", 32).to_bytes(4, "big"),
        integer(info, "genesis_time").to_bytes(8, "big"),
        raw(info, "public_key", 48 if scheme_of(info).name == "min-pk" else 96),
        raw(info, "groupHash", 32),
        b"" if name == "default" else name.encode(),
    ]
    return hashlib.sha256(b"".join(parts)).digest()


def validator_set(info: Json) -> Json:
    """The group signs with one threshold key, so the set has one seat."""
    scheme = scheme_of(info)
    return {
        "chain": f"drand-{beacon_id(info)}",
        "epoch": 0,
        "scheme": scheme.name,
        "foreign": {"signers_observe": True, "possession_checked": True, "dst": scheme.dst},
        "validators": [{"pubkey": raw(info, "public_key").hex()}],
    }


def certificate(scheme: Scheme, beacon: Json) -> Json:
    signature = raw(beacon, "signature", 48, 96)
    # The signature does not cover this field, and it is the one that users act on.
    if "randomness" in beacon and raw(beacon, "randomness") != hashlib.sha256(signature).digest():
        raise Unusable("`randomness` is not the hash of `signature`")
    previous = raw(beacon, "previous_signature") if scheme.chained else b""
    message = hashlib.sha256(previous + integer(beacon, "round").to_bytes(8, "big")).digest()
    return foreign_certificate(0, message, [0], signature)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("info", type=Path, help="the answer to GET /HASH/info")
    parser.add_argument("rounds", type=Path, nargs="+", help="answers to GET /HASH/public/ROUND")
    parser.add_argument("--chain-hash", required=True, metavar="HASH", help="from a source that you trust")
    parser.add_argument("--to", required=True, type=Path, metavar="DIR", help="gets set.json and certificates.jsonl")
    arguments = parser.parse_args()

    info = read_object(arguments.info)
    with reading(arguments.info):
        found = chain_hash(info).hex()
        if found != arguments.chain_hash.lower().removeprefix("0x"):
            raise Unusable(f"it describes the chain {found}, not that of --chain-hash")
    certificates = convert_each(arguments.rounds, lambda beacon: certificate(scheme_of(info), beacon))
    write_chain(arguments.to, validator_set(info), certificates)


if __name__ == "__main__":
    run(main)
