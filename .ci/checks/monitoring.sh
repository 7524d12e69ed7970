#!/usr/bin/env bash
# The Prometheus alerts fire when they should, and the Grafana dashboard's queries parse.
set -euo pipefail

tools="$QUORATE_TARGET/prometheus-tools"
export PATH="$PATH:$tools/usr/bin"
if ! hash promtool 2>/dev/null; then
    root=()
    [ "$(id -u)" -eq 0 ] || root=(sudo)
    "${root[@]}" apt-get update -qq
    # Unpacked and not installed, since installing the package would start a server.
    mkdir -p "$tools"
    (cd "$tools" && apt-get download -qq prometheus && dpkg-deb -x prometheus_*.deb . && rm prometheus_*.deb)
fi

promtool check rules --lint-fatal packaging/prometheus/alerts.yml
promtool test rules tests/service/alerts.yml

# Each query becomes a recording rule, with a duration in place of Grafana's variables.
python3 - <<'END' | promtool check rules /dev/stdin
import json
import re

with open("packaging/grafana/quorate.json", encoding="utf-8") as file:
    panels = json.load(file)["panels"]
rules = [
    {"record": f"panel_{panel['id']}_{target['refId']}", "expr": re.sub(r"\$__\w+", "5m", target["expr"])}
    for panel in panels
    for target in panel["targets"]
]
print(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
END
