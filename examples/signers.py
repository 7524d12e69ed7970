#!/usr/bin/env python3
"""Takes four signers and `quorate serve` through many tasks and a handover, and prints the tasks per second.

    signers.py [TASKS]    1,000 by default; QUORATE names the command if it is not on the path

Each signer is a `quorate sign stream` child, as a node in any language would run it. The server aggregates their votes
and keeps the ledger. This script stands for the rest of a protocol: it is the leader and the network.
"""

import hashlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir
from pathlib import Path

from client import Client, Json

COMMAND = os.environ.get("QUORATE", "quorate")
QUORATE = os.path.abspath(COMMAND) if os.sep in COMMAND else COMMAND
PLAN = hashlib.sha256(b"square the task's number").hexdigest()

# Eve replaces Ann at the handover.
FIRST_SET = ["ann", "bob", "cat", "dan"]
SECOND_SET = ["bob", "cat", "dan", "eve"]


def quorate(*arguments: str) -> str:
    return subprocess.run([QUORATE, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def json_lines(objects: Iterable[Json]) -> bytes:
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


class Signer:
    def __init__(self, name: str, processes: ExitStack) -> None:
        self.name = name
        files = ["--keystore", f"{name}.key", "--password-file", "password", "--records", name]
        quorate("sign", "init", "--validators", "set-0.json", *files)
        command = [QUORATE, "sign", "stream", *files]
        self.child = processes.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def ask(self, requests: list[Json]) -> list[Json]:
        """Sends every request before it reads an answer, so that they share syncs and signature checks."""
        assert self.child.stdin and self.child.stdout
        self.child.stdin.write(json_lines(requests))
        self.child.stdin.flush()
        return [json.loads(self.child.stdout.readline()) for _ in requests]


def start_server(processes: ExitStack) -> Client:
    log = Path("server.log")
    command = [QUORATE, "serve", "--validators", "set-0.json", "--state", "ledger", "--listen", "127.0.0.1:0"]
    server = processes.enter_context(subprocess.Popen(command, stderr=processes.enter_context(log.open("w"))))
    processes.callback(server.terminate)
    while server.poll() is None:
        for line in log.read_text().splitlines(keepends=True):
            if line.endswith("\n") and '"address"' in line:
                return Client(f"http://{json.loads(line)['address']}")
        time.sleep(0.01)
    raise RuntimeError(f"the server did not start: {log.read_text()}")


def ask_each(signers: list[Signer], requests: list[Json]) -> list[Json]:
    """Every signer's answers. Only a rule or a mistake could refuse one here, so that ends the run."""
    with ThreadPoolExecutor(len(signers)) as threads:
        answers = [answer for batch in threads.map(lambda signer: signer.ask(requests), signers) for answer in batch]
    for answer in answers:
        if "refused" in answer or "error" in answer:
            raise RuntimeError(f"a signer answered {answer}")
    return answers


def certify(server: Client, signers: list[Signer], requests: list[Json]) -> list[Json]:
    """Has each signer vote on each request, and gives the certificates that the server makes of the votes."""
    votes = [answer["vote"] for answer in ask_each(signers, requests)]
    receipts = [json.loads(line) for line in server.request("/v1/votes", json_lines(votes)).splitlines()]
    statements = dict.fromkeys(receipt["statement"] for receipt in receipts)
    return [json.loads(server.request(f"/v1/certificates/{statement}")) for statement in statements]


def decide(server: Client, signers: list[Signer], commits: list[Json]) -> None:
    strong = certify(server, signers, [{"commit": commit} for commit in commits])
    locks = certify(server, signers, [{"lock": commit} for commit in strong])
    ask_each(signers, [{"learn": lock} for lock in locks])


def run_tasks(server: Client, signers: list[Signer], numbers: range) -> None:
    commits = [{"index": number, "task": f"square-{number}", "plan": PLAN, "assignee": "all"} for number in numbers]
    decide(server, signers, commits)
    # A real validator runs the task itself. One that signs an output that it was sent is faulty.
    results = [{"task": f"square-{number}", "plan": PLAN, "output": f"{number**2:016x}"} for number in numbers]
    certify(server, signers, [{"result": result} for result in results])


def hand_over(server: Client, old: list[Signer], new: list[Signer]) -> None:
    next_set = quorate("keys", "digest", "set-1.json").strip()
    decide(server, old, [{"index": 0, "task": "after-epoch-0", "plan": next_set, "assignee": "all"}])
    [handover] = certify(server, old, [{"handover": {"next": "set-1.json"}}])
    server.request("/v1/sets", Path("set-1.json").read_bytes())
    exports = [f"{signer.name}-0.export" for signer in old]
    for signer, export in zip(old, exports):
        ask_each([signer], [{"export": {"to": export}}])
    ask_each(new, [{"set": "set-1.json"}, {"learn": handover}, {"adopt": {"exports": exports}}])


def make_keys_and_sets() -> None:
    Path("password").write_text(secrets.token_hex(32))
    for name in {*FIRST_SET, *SECOND_SET}:
        entry = quorate("keys", "new", f"{name}.key", "--kdf", "pbkdf2", "--password-file", "password")
        Path(f"{name}.entry").write_text(entry)
    for epoch, names in enumerate([FIRST_SET, SECOND_SET]):
        entries = [f"{name}.entry" for name in names]
        Path(f"set-{epoch}.json").write_text(quorate("keys", "set", "--chain", "example", f"--epoch={epoch}", *entries))


def main(tasks: int) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as processes:
        make_keys_and_sets()
        server = start_server(processes)
        signers = {name: Signer(name, processes) for name in {*FIRST_SET, *SECOND_SET}}
        old = [signers[name] for name in FIRST_SET]
        new = [signers[name] for name in SECOND_SET]
        numbers = range(1, tasks + 1)

        start = time.monotonic()
        run_tasks(server, old, numbers[: tasks // 2])
        hand_over(server, old, new)
        run_tasks(server, new, numbers[tasks // 2 :])
        seconds = time.monotonic() - start

        final = sum(server.task(f"square-{number}")["status"] == "final" for number in numbers)
        if final != tasks:
            raise RuntimeError(f"only {final} of {tasks} tasks are final")
        print(f"{tasks} tasks and a handover in {seconds:.1f} s: {tasks / seconds:.0f} tasks per second")


if __name__ == "__main__":
    main(max(2, int(sys.argv[1])) if len(sys.argv) > 1 else 1000)
