#!/usr/bin/env bash
# The conformance cases and other chains' real certificates, with and without the ledger, on each back end.
set -euo pipefail

backends=(auto blst portable)
# needs BACKEND FLAG…
needs() {
    for flag in "${@:2}"; do
        grep -qw "$flag" /proc/cpuinfo || { echo "SKIPPED: --backend $1, since this CPU has no $flag." && return; }
    done
    backends+=("$1")
}
needs avx2 avx2 fma
needs ifma avx512ifma

for backend in "${backends[@]}"; do
    for cases in conformance/cases conformance/schemes data/aptos data/chains; do
        for mode in --stateless ""; do
            echo -n "$cases --backend $backend $mode: "
            python3 "$QUORATE_SHARED/conformance/run.py" "$QUORATE" --cases "$QUORATE_SHARED/$cases" --backend "$backend" $mode
        done
    done
done
