#!/usr/bin/env bash
# Bad and ordinary files again, against the release binary, which has no overflow checks or debug assertions. Then
# hostile sizes, under caps on memory and time.
set -euo pipefail
cargo test --locked --test faults --test files

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

# capped STATUS WORDS ARGUMENT…: within 400 MB of data and two minutes, the command exits with STATUS and prints WORDS.
capped() {
    local status=0
    (ulimit -d 400000 && exec timeout 120 "$QUORATE" "${@:3}") >"$work/output" 2>&1 || status=$?
    [ "$status" -eq "$1" ] && grep -q "$2" "$work/output" || { echo "exit $status: ${*:3}" && tail "$work/output" && false; }
}
repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }
verify=(verify --stateless --threads 2 --validators datasets/sample/set-0.json)

capped 1 "longer than the limit" "${verify[@]}" <(repeat x 600M)
capped 1 "1 certificate in" "${verify[@]}" <(echo -n '{"note":' && repeat '[' 60M)
capped 1 "holds no certificates" "${verify[@]}" <(repeat ' ' 500M)
capped 1 "2,000,000 certificates" "${verify[@]}" <(yes '{}' | head -n 2000000)
rest="$(sed -n '1 { s/^{//; s/"observers"/"note"/; p }' datasets/sample/certificates.jsonl)"
capped 1 "more signers than the limit" "${verify[@]}" \
    <(echo -n '{"observers":[' && head -n 20000000 <(yes 0,) | tr -d '\n' && echo "0],$rest")
capped 2 "neither UTF-8 JSON nor" "${verify[@]}" /dev/zero
head -c 16 tests/fixtures/formats-v1/certificates.bin >"$work/header"
capped 2 "nothing can be read" "${verify[@]}" <(cat "$work/header" && head -c 100M /dev/zero)
repeat ' ' 100 >"$work/set" && truncate -s 3G "$work/set"
capped 2 "larger than the limit" verify --validators "$work/set" /dev/null
