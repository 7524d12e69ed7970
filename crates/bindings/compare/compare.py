"""Times the same claims from Rust, Python, Go and blspy, in turns, and prints a table. `run` builds what it needs.

The Rust and Go programs read the workload from a JSON file. To each line `SIZE CALLS` they answer with a JSON array: the
seconds that each call took to build a batch of SIZE claims and to verify it.
"""

import argparse
import contextlib
import json
import os
import pathlib
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from blspy import G1Element, G2Element, PopSchemeMPL
from quorate import bls

KEYS = 1024
# The seconds of each of some calls, given the size of a batch and the number of calls.
Timer = Callable[[int, int], list[float]]


class Signed(NamedTuple):
    signature: bytes
    message: bytes
    signers: list[int]


class Workload:
    """Claims of one part each, with a message and signers of their own."""

    def __init__(self, claims: int, signers: int) -> None:
        draw = random.Random(1)
        secrets = [draw.getrandbits(200) for _ in range(KEYS)]
        self.keys = [bls.SkToPk(secret) for secret in secrets]
        self.proofs = [bls.PopProve(secret) for secret in secrets]
        self.claims = []
        for _ in range(claims):
            message = draw.randbytes(32)
            chosen = sorted(draw.sample(range(KEYS), signers))
            self.claims.append(Signed(bls.Sign(sum(secrets[at] for at in chosen), message), message, chosen))

    def as_json(self) -> str:
        claims = [claim._asdict() for claim in self.claims]
        return json.dumps(
            {"keys": b"".join(self.keys), "proofs": b"".join(self.proofs), "claims": claims}, default=list
        )


def in_this_process(workload: Workload, verify: Callable[[list[Signed]], list[bool]]) -> Timer:
    def seconds(batch: list[Signed]) -> float:
        start = time.perf_counter()
        holds = verify(batch)
        end = time.perf_counter()
        assert all(holds)
        return end - start

    return lambda size, calls: [seconds(workload.claims[:size]) for _ in range(calls)]


def with_quorate(workload: Workload) -> Timer:
    verifier = bls.Verifier()
    registry = verifier.registry(workload.keys, proofs=workload.proofs)

    def verify(batch: list[Signed]) -> list[bool]:
        return verifier.verify([(signature, [(registry.indices(ids), message)]) for signature, message, ids in batch])

    return in_this_process(workload, verify)


def with_blspy(workload: Workload) -> Timer:
    """It has no call for a batch, so it checks each claim on one core. Its keys are decoded beforehand too."""
    keys = [G1Element.from_bytes(key) for key in workload.keys]

    def holds(claim: Signed) -> bool:
        signers = [keys[at] for at in claim.signers]
        return bool(PopSchemeMPL.fast_aggregate_verify(signers, claim.message, G2Element.from_bytes(claim.signature)))

    return in_this_process(workload, lambda batch: [holds(claim) for claim in batch])


@contextlib.contextmanager
def with_program(program: str, workload: Workload) -> Iterator[Timer]:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "workload.json")
        path.write_text(workload.as_json())
        with subprocess.Popen([program, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

            def ask(size: int, calls: int) -> list[float]:
                assert process.stdin and process.stdout
                print(size, calls, file=process.stdin, flush=True)
                return list(json.loads(process.stdout.readline()))

            yield ask


def medians(timers: dict[str, Timer], size: int, rounds: int) -> dict[str, float]:
    """Short turns, so that a change in the machine's speed meets all alike."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    for turn in range(rounds):
        for name, timer in timers.items():
            if name == "blspy" and size > 64 and turn >= 3:
                continue
            times[name] += timer(size, max(1, 64 // size))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def cell(name: str, seconds: dict[str, float], size: int) -> str:
    own = seconds[name]
    if size == 1:
        return f"{1e6 * own:,.0f} µs" + ("" if name == "Rust" else f" ({1e6 * (own - seconds['Rust']):+,.0f})")
    return f"{size / own:,.0f}/s" + ("" if name == "Rust" else f" ({seconds['Rust'] / own:.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rust", required=True)
    parser.add_argument("--go")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 64, 1024], help="claims in a batch")
    parser.add_argument("--signers", type=int, nargs="+", default=[1, 512], help="keys in a claim")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    names = ["Rust", "Python", "blspy", *(["Go"] if options.go else [])]
    print(f"On {bls.Verifier().backend} and {os.cpu_count()} cores; medians, beside Rust's in brackets.\n")
    print("| Keys in a claim | Claims in a call | " + " | ".join(names) + " |\n" + "|---:" * (2 + len(names)) + "|")
    for signers in options.signers:
        workload = Workload(max(options.sizes), signers)
        with contextlib.ExitStack() as programs:
            timers = {"Python": with_quorate(workload), "blspy": with_blspy(workload)}
            timers["Rust"] = programs.enter_context(with_program(options.rust, workload))
            if options.go:
                timers["Go"] = programs.enter_context(with_program(options.go, workload))
            for size in options.sizes:
                seconds = medians(timers, size, options.rounds)
                print(f"| {signers} | {size} | " + " | ".join(cell(name, seconds, size) for name in names) + " |")


if __name__ == "__main__":
    main()
