#!/usr/bin/env bash
# Builds the wheel, installs it into a fresh environment outside the checkout, and tests it there. Then installs the last
# commit from a git URL.
set -euo pipefail

checkout="$PWD"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="$QUORATE_TARGET" PYTHONDONTWRITEBYTECODE=1 PIP_DISABLE_PIP_VERSION_CHECK=1

if [ "$(uname -m)" = x86_64 ] && ! command -v qemu-x86_64 >/dev/null; then
    root=()
    [ "$(id -u)" -eq 0 ] || root=(sudo)
    "${root[@]}" sh -c 'apt-get -qq update && apt-get -qq install --no-install-recommends qemu-user' >/dev/null
fi

python3 -m venv "$work/wheel"
tools="$work/wheel/bin"
"$tools/pip" install --quiet --no-compile maturin matplotlib mypy pandas py_ecc pytest
"$tools/maturin" build --quiet --profile "${QUORATE_PROFILE:-release}" --out "$work"
cd "$work"
"$tools/pip" install --quiet --no-index quorate-*-cp310-abi3-*.whl

"$tools/pytest" --quiet -p no:cacheprovider "$checkout/crates/python/tests"
"$tools/stubtest" quorate._native
"$tools/python" "$checkout/crates/python/examples/relays.py" --validators 64 --certificates 60 --rounds 1
grep -q 'µs per certificate' relays.svg

# A clone has other paths, so the workspace's crates are compiled again. Unoptimised, that is brief.
python3 -m venv git
unoptimised="--profile dev --config profile.dev.package.quorate.opt-level=0 --config profile.dev.package.quorate-bls.opt-level=0"
MATURIN_PEP517_ARGS="$unoptimised" git/bin/pip install --quiet --no-cache-dir "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
git/bin/quorate generate --to chain --validators 4 --certificates 3
git/bin/python -c 'import quorate; assert quorate.verify("chain/set-0.json", "chain/certificates.jsonl")[2]["verdict"] == "final"'
