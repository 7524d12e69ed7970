"""Converts Solana's Alpenglow genesis certificate and an epoch's validators into a foreign set and a certificate.

python3 tools/convert_alpenglow.py --chain solana-devnet --epoch N --shred-version N validators.json cert.json --to DIR
quorate verify --validators DIR/set.json DIR/certificates.jsonl
"""

import argparse
from collections import Counter
from pathlib import Path

from native import (
    Json,
    Unusable,
    convert_each,
    foreign_certificate,
    integer,
    raw,
    read_objects,
    reading,
    run,
    write_chain,
)

# The first byte of what a genesis vote signs, and the share of stake that its certificate needs.
GENESIS_VOTE = 6
GENESIS_PERCENT = 82

# BLS12-381's field, and the flags in the first byte of a point.
MODULUS = 0x1A0111EA397FE69A4B1BA7B6434BACD764774B84F38512BF6730D2A0F6B0F6241EABFFFEB153FFFFB9FEFFFFFFFFAAAB
COMPRESSED = 0x80
LARGER_Y = 0x20


def ranked_validators(path: Path) -> list[tuple[int, bytes]]:
    """Stakes and keys in the order that a bitmap counts them: most stake first, and then by key.

    An account has no rank, and its stake does not count, if it has no stake, no key, or a key that another has too.
    """
    staked = []
    for number, account in enumerate(read_objects(path), start=1):
        with reading(f"{path}, validator {number}"):
            stake = integer(account, "stake")
            if stake > 0 and account["bls"] is not None:
                staked.append((stake, raw(account, "bls", 48)))
    holders = Counter(key for _, key in staked)
    ranked = [(stake, key) for stake, key in staked if holders[key] == 1]
    if not ranked:
        raise Unusable(f"{path}: no validator has both stake and a key of its own")
    return sorted(ranked, key=lambda validator: (-validator[0], validator[1]))


def validator_set(chain: str, epoch: int, validators: list[tuple[int, bytes]]) -> Json:
    total = sum(stake for stake, _ in validators)
    return {
        "chain": chain,
        "epoch": epoch,
        "foreign": {"signers_observe": True, "possession_checked": True},
        "quorum": str((total * GENESIS_PERCENT + 99) // 100),
        "validators": [{"pubkey": key.hex(), "weight": str(stake)} for stake, key in validators],
    }


def signers_of(bitmap: bytes) -> list[int]:
    """A bitmap is a zero for its encoding, a count of bits in two bytes, and the bits, all lowest first."""
    if bitmap[:1] != b"\0":
        raise Unusable("`bitmap` is not in the encoding of one bit a validator")
    count = int.from_bytes(bitmap[1:3], "little")
    bits = int.from_bytes(bitmap[3:], "little")
    if len(bitmap) != 3 + (count + 7) // 8 or bits >> count:
        raise Unusable(f"`bitmap` does not hold the {count} bits that it declares")
    return [rank for rank in range(count) if bits >> rank & 1]


def compress(signature: bytes) -> bytes:
    """A point of G2 is x and then y, each with its imaginary part first. Its compressed form keeps only y's sign."""
    if len(signature) == 96:
        return signature
    imaginary = int.from_bytes(signature[96:144], "big")
    real = int.from_bytes(signature[144:], "big")
    sign = LARGER_Y if 2 * (imaginary or real) > MODULUS else 0
    return bytes([signature[0] | COMPRESSED | sign]) + signature[1:96]


def certificate(epoch: int, shred_version: int, native: Json) -> Json:
    # A node's answer has the certificate under `result`.
    native = dict(native.get("result", native))
    block = native["block"]
    aggregate = native["signature"]
    message = b"".join(
        [
            bytes([GENESIS_VOTE]),
            integer(block, "slot").to_bytes(8, "little"),
            raw(block, "blockId", 32),
            shred_version.to_bytes(2, "little"),
        ]
    )
    signature = compress(raw(aggregate, "signature", 192, 96))
    return foreign_certificate(epoch, message, signers_of(raw(aggregate, "bitmap")), signature)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("validators", type=Path, help='the vote accounts of the epoch, as {"stake": N, "bls": HEX}')
    parser.add_argument("certificates", type=Path, nargs="+", help="genesis certificates")
    parser.add_argument("--chain", required=True, help="a name for the cluster")
    parser.add_argument("--epoch", required=True, metavar="N", help="the epoch of the validators and of the slot")
    parser.add_argument("--shred-version", required=True, metavar="N", help="the cluster's, which each vote signs")
    parser.add_argument("--to", required=True, type=Path, metavar="DIR", help="gets set.json and certificates.jsonl")
    arguments = parser.parse_args()

    epoch = integer({"--epoch": arguments.epoch}, "--epoch")
    shred_version = integer({"--shred-version": arguments.shred_version}, "--shred-version", 16)
    validators = ranked_validators(arguments.validators)
    certificates = convert_each(arguments.certificates, lambda native: certificate(epoch, shred_version, native))
    write_chain(arguments.to, validator_set(arguments.chain, epoch, validators), certificates)


if __name__ == "__main__":
    run(main)
