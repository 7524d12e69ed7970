"""What does it cost to tell observers from relays? Sweeps the share of relays, and plots the time per certificate.

The baseline has the same signers, all on one message, as in a protocol without closures. Needs pandas and matplotlib.
"""

import argparse
import time

import pandas
import quorate
from matplotlib.figure import Figure

SHARES = [0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
PROTOCOLS = {"Observers and relays": False, "Signers alone": True}


def microseconds_each(sets: quorate.Sets, archive: bytes) -> float:
    start = time.perf_counter()
    lines = quorate.verify(sets, archive, stateless=True)
    seconds = time.perf_counter() - start
    assert all(line["verdict"] == "certified" for line in lines)
    return 1e6 * seconds / len(lines)


def sweep(validators: int, certificates: int, rounds: int) -> pandas.DataFrame:
    chain = quorate.Workload(validators=validators, certificates=certificates, absent=0.0)
    sets = chain.sets()
    rows = []
    for share in SHARES:
        for protocol, frontier_only in PROTOCOLS.items():
            archive = chain.vary(relays=share, frontier_only=frontier_only).archive()
            cost = min(microseconds_each(sets, archive) for _ in range(rounds))
            rows.append({"relays": round(100 * share), "protocol": protocol, "cost": cost})
    return pandas.DataFrame(rows).pivot(index="relays", columns="protocol", values="cost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validators", type=int, default=1024)
    parser.add_argument("--certificates", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3, help="the fastest counts")
    parser.add_argument("--to", default="relays.svg", help="the plot's file")
    options = parser.parse_args()

    costs = sweep(options.validators, options.certificates, options.rounds)
    print(costs.round(1))
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    costs.plot(ax=axes, marker="o", ylim=(0, 1.1 * costs.max(axis=None)))
    axes.set(xlabel="Relays (% of validators)", ylabel="µs per certificate")
    axes.set_title(f"{options.validators:,} validators, on {quorate.Engine().backend}")
    axes.legend(title=None)
    figure.savefig(options.to)


if __name__ == "__main__":
    main()
