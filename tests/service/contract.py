"""Holds a running server to its OpenAPI document, and runs the example client against it: contract.py BINARY."""

import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

ROOT = Path(__file__).parents[2]
CASE = ROOT / "datasets/failures/cross-epoch-result"
TOKEN = "a-token-for-this-test"


def fields(document: Any, schema: Any) -> dict[str, Any]:
    """The properties of a schema, with those that it refers to."""
    found = dict(schema.get("properties", {}))
    for part in [*schema.get("allOf", []), *([resolve(document, schema)] if "$ref" in schema else [])]:
        found |= fields(document, part)
    return found


def resolve(document: Any, node: Any) -> Any:
    if "$ref" not in node:
        return node
    _, _, group, name = node["$ref"].split("/")
    return document["components"][group][name]


def require_described(document: Any, schema: Any, value: Any) -> None:
    """The document allows further fields, for clients' sake. The server must send none."""
    if isinstance(value, list):
        for item in value:
            require_described(document, resolve(document, schema).get("items", {}), item)
    elif isinstance(value, dict) and not schema.get("additionalProperties"):
        for name, item in value.items():
            require_described(document, fields(document, schema)[name], item)


def check(address: str) -> None:
    document = json.loads((ROOT / "src/service/http/openapi.json").read_text())
    validate(document)
    unused = {(method, path) for path, methods in document["paths"].items() for method in methods}

    def ask(method: str, route: str, status: int, body: bytes = b"", query: str = "", **path: str) -> list[Any]:
        connection = HTTPConnection(address, timeout=60)
        connection.request(method.upper(), route.format(**path) + query, body, {"Authorization": f"Bearer {TOKEN}"})
        response = connection.getresponse()
        text = response.read().decode()
        assert response.status == status, (route, response.status, text)
        responses = document["paths"][route][method]["responses"]
        described = resolve(document, responses.get(str(status)) or responses[f"{status // 100}XX"])
        schema = described["content"][response.headers.get_content_type()].get("schema")
        unused.discard((method, route))
        if schema is None:
            return [text]
        values = [json.loads(line) for line in text.splitlines()]
        for value in values:
            Draft202012Validator({**schema, "components": document["components"]}).validate(value)
            require_described(document, schema, value)
        return values

    def client(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        environment = os.environ | {"QUORATE_URL": f"http://{address}", "QUORATE_TOKEN": TOKEN}
        command = [sys.executable, str(ROOT / "examples/client.py"), *arguments]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=60, check=False)

    # The client waits for the server to load.
    certificates, next_set = (CASE / "certificates.jsonl").read_bytes(), (CASE / "set-1.json").read_bytes()
    first = client("verify", str(CASE / "certificates.jsonl"))
    assert first.returncode == 1 and len(first.stdout.splitlines()) == len(certificates.splitlines())
    # Until the next set is known, the first epoch's result is final.
    ask("get", "/v1/tasks/{id}", 409, query="?output=42", id="settle")
    with NamedTemporaryFile() as output:
        assert client("check", "settle", output.name).returncode == 1
        Path(output.name).write_bytes(b"43")
        assert client("check", "settle", output.name).returncode == 0
    ask("post", "/v1/sets", 201, next_set)
    ask("post", "/v1/sets", 200, next_set)
    ask("post", "/v1/sets", 400, b"{}")
    ask("delete", "/v1/sets/before/{epoch}", 409, epoch="1")
    lines = ask("post", "/v1/verify", 200, certificates + b"{}\n")
    task = next(line["task"] for line in lines if line.get("kind") == "result")
    state = ask("get", "/v1/tasks/{id}", 200, id=task)[0]
    assert ask("post", "/v1/tasks/{id}", 200, b"output", id="no-such-task")[0]["output_matches"] is False
    awaited = client("await", task)
    assert (awaited.returncode, json.loads(awaited.stdout)) == ({"final": 0, "conflict": 3}[state["status"]], state)
    votes = ask("post", "/v1/votes", 200, certificates)
    ask("get", "/v1/certificates/{statement}", 200, statement=votes[0]["statement"])
    ask("get", "/v1/certificates/{statement}", 404, statement="00" * 32)
    assert ask("get", "/v1/evidence", 200, query=f"?task={task}")[0]["certificates"]
    assert ask("get", "/v1/feed", 200, query="?after=1&limit=100&wait=1")[0]["changes"]
    assert ask("get", "/v1/validators", 200, query="?epoch=0&statements=5&limit=3")[0]["statements"]
    # That case has the same set and commitment, and validators 0 and 1 observe another output in it.
    rival = (CASE.parent / "relayed-quorum/certificates.jsonl").read_bytes().splitlines()[2]
    assert ask("post", "/v1/votes", 200, rival)[0]["equivocations"]
    assert ask("get", "/v1/feed", 200, query="?double_votes_after=0")[0]["double_votes"][0]["witness_withheld"]
    assert ask("get", "/v1/evidence", 200, query="?epoch=0&index=1")[0]["double_votes"]
    for route in ["/v1/sets", "/healthz", "/readyz", "/metrics"]:
        ask("get", route, 200)
    assert json.loads(ask("get", "/openapi.json", 200)[0]) == document
    assert not unused, unused


def main(binary: str, state: str) -> None:
    command = [binary, "serve", "--validators", str(CASE / "set-0.json"), "--state", state, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=os.environ | {"QUORATE_TOKEN": TOKEN}, stderr=subprocess.PIPE) as server:
        try:
            events = map(json.loads, server.stderr or [])
            check(next(event["address"] for event in events if event["message"] == "listening"))
        finally:
            server.terminate()
    print("The server keeps to its OpenAPI document, and the example client works.")


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        main(sys.argv[1], directory)
