#!/usr/bin/env python3
"""A client of `quorate serve`, on the standard library.

    client.py verify FILE        prints the verdict that stands for each certificate
    client.py await TASK         waits until the task is final or in conflict, and prints its state
    client.py check TASK FILE    prints the task's state, and fails unless it is final with the output in FILE

QUORATE_URL names the server (default http://127.0.0.1:8700), and QUORATE_TOKEN holds its token if it has one.
Exit statuses are those of `quorate verify`.
"""

import json
import os
import sys
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

Json = dict[str, Any]


class Refused(Exception):
    """The server answered without a verdict."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status} {body.decode(errors='replace')!r}")
        self.status = status
        self.body = body


class Client:
    def __init__(self, url: str, token: str | None = None, attempts: int = 60) -> None:
        self.url = urlsplit(url)
        if self.url.scheme not in ("http", "https"):
            raise ValueError("the server's URL must start with http:// or https://")
        self.headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self.attempts = attempts

    def request(self, path: str, body: bytes | None = None) -> bytes:
        """Asks again while the server is busy or starting. Every request is safe to repeat."""
        connect = HTTPSConnection if self.url.scheme == "https" else HTTPConnection
        method = "GET" if body is None else "POST"
        for _ in range(self.attempts):
            with closing(connect(self.url.netloc, timeout=600)) as connection:
                connection.request(method, self.url.path.rstrip("/") + path, body, self.headers)
                response = connection.getresponse()
                answer = response.read()
            if response.status < 300:
                return answer
            if response.status not in (429, 503):
                break
            time.sleep(int(response.getheader("Retry-After", "1")))
        raise Refused(response.status, answer)

    def verify(self, certificates: bytes) -> list[Json]:
        """The last line for each certificate: a later certificate may have changed its first verdict."""
        lines = map(json.loads, self.request("/v1/verify", certificates).splitlines())
        return list({line["seq"]: line for line in lines}.values())

    def task(self, task: str) -> Json:
        state: Json = json.loads(self.request(f"/v1/tasks/{quote(task, safe='')}"))
        return state

    def check(self, task: str, output: bytes) -> Json:
        """The task's state, with `output_matches`. The server refuses an output that is not the final one."""
        try:
            state: Json = json.loads(self.request(f"/v1/tasks/{quote(task, safe='')}", output))
        except Refused as refusal:
            if refusal.status != 409 or "output_matches" not in (state := json.loads(refusal.body)):
                raise
        return state

    def settled(self, task: str) -> Json:
        """Any change to a task follows the cursor of its state, so none can slip between the two requests."""
        while (state := self.task(task))["status"] not in ("final", "conflict"):
            self.request(f"/v1/feed?after={state['cursor']}&limit=1&wait=60")
        return state


def main(arguments: list[str]) -> int:
    client = Client(os.environ.get("QUORATE_URL", "http://127.0.0.1:8700"), os.environ.get("QUORATE_TOKEN"))
    match arguments:
        case ["verify", file]:
            answers, field = client.verify(Path(file).read_bytes()), "verdict"
        case ["await", task]:
            answers, field = [client.settled(task)], "status"
        case ["check", task, file]:
            answers, field = [client.check(task, Path(file).read_bytes())], "status"
        case _:
            print(__doc__, file=sys.stderr)
            return 2
    for answer in answers:
        print(json.dumps(answer))
    outcomes = {answer.get(field) for answer in answers}
    return 3 if "conflict" in outcomes else 0 if outcomes <= {"final", "certified"} else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (OSError, ValueError, HTTPException, Refused) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
