#!/usr/bin/env bash
# The converters in tools/ turn real drand and Alpenglow data into the sets and certificates of the conformance cases,
# and the example of docs/chains.md runs with its server.
set -euo pipefail

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
drand="$QUORATE_SHARED/data/chains/drand-quicknet"
solana="$QUORATE_SHARED/data/chains/alpenglow"
quicknet=52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971

# verdicts FOLDER: one word for each converted certificate.
verdicts() {
    { "$QUORATE" verify --json --validators "$1/set.json" "$1/certificates.jsonl" || true; } |
        grep -oE '"verdict":"[a-z]+"' | cut -d'"' -f4 | xargs
}
same_set() { [ "$("$QUORATE" keys digest "$1")" = "$("$QUORATE" keys digest "$2")" ]; }

# A true round, the same with other randomness, and the same under another number.
round="$(cat "$drand/native/rounds.jsonl")"
printf '%s\n' "$round" "${round/\"randomness\": \"f/\"randomness\": \"0}" "${round/123/124}" >"$work/rounds"
python3 -B tools/convert_drand.py --chain-hash "$quicknet" "$drand/native/info.json" "$work/rounds" --to "$work/drand"
[ "$(verdicts "$work/drand")" = "certified invalid invalid" ]
same_set "$work/drand/set.json" "$drand/set-0.json"

sed 's/"period": 3/"period": 4/' "$drand/native/info.json" >"$work/info"
refusal="$(python3 -B tools/convert_drand.py --chain-hash "$quicknet" "$work/info" "$work/rounds" --to "$work/no" 2>&1 || true)"
[[ "$refusal" == *"not that of --chain-hash" ]]

for case in "7016 certified" "7017 invalid"; do
    read -r version verdict <<<"$case"
    python3 -B tools/convert_alpenglow.py --chain solana-devnet --epoch 1171 --shred-version "$version" \
        "$solana/native/validators.json" "$solana/native/genesis-cert.json" --to "$work/$version"
    [ "$(verdicts "$work/$version")" = "$verdict" ]
    same_set "$work/$version/set.json" "$solana/set-0.json"
done

cargo test --locked --test manual -- --ignored another_chain
