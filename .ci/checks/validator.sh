#!/usr/bin/env bash
# The EIP-2335 vectors, a share of the long simulation, the signer's syncs and its example, and certificates signed by
# another BLS library.
set -euo pipefail

QUORATE_SEEDS=0..4000 cargo test --locked --lib validator:: -- --ignored --nocapture

if ! command -v strace >/dev/null; then
    root=()
    [ "$(id -u)" -eq 0 ] || root=(sudo)
    "${root[@]}" sh -c 'apt-get -qq update && apt-get -qq install --no-install-recommends strace' >/dev/null
fi
cargo test --locked --test signer -- --ignored
python3 -B examples/signers.py 1000

python="$QUORATE_TARGET/py-ecc"
"$python/bin/python" -c 'import py_ecc' 2>/dev/null || { python3 -m venv "$python" && "$python/bin/pip" install --quiet py_ecc; }
signed="$(mktemp -d)"
trap 'rm -rf "$signed"' EXIT
for scheme in min-pk min-sig; do
    folder="$signed/$scheme"
    "$python/bin/python" -B tools/sign_certificate.py --scheme "$scheme" "$folder"
    "$QUORATE" verify --validators "$folder/set.json" --task example --output "$folder/output" "$folder/certificates.jsonl"
done
