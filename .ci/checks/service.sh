#!/usr/bin/env bash
# The release binary as an HTTP server and as a NATS cluster. The tests start and stop nats-server, on loopback.
set -euo pipefail

export PATH="$PATH:/usr/sbin"
if ! hash nats-server openssl strace systemd-analyze 2>/dev/null; then
    root=()
    [ "$(id -u)" -eq 0 ] || root=(sudo)
    "${root[@]}" apt-get update -qq
    "${root[@]}" apt-get install -qq --yes --no-install-recommends nats-server openssl strace systemd
fi

tools="$QUORATE_TARGET/openapi-tools"
if [ ! -x "$tools/bin/openapi-spec-validator" ]; then
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet openapi-spec-validator jsonschema
fi
"$tools/bin/python" tests/service/contract.py "$QUORATE"

cargo test --locked --test service -- --include-ignored --skip strain:: --test-threads 4
# These measure load, so each needs the machine to itself. Left to itself, the test that kills processes takes 100,000
# certificates, and minutes to sign them.
export QUORATE_KILL_CERTIFICATES="${QUORATE_KILL_CERTIFICATES:-10000}"
cargo test --locked --test service -- --ignored strain:: --test-threads 1 --nocapture
