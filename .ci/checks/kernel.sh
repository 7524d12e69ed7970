#!/usr/bin/env bash
# What quorate-bls promises beyond `cargo test`: the published vectors, a small tree that leaves blst's features alone,
# and vector instructions that are inlined.
set -euo pipefail

cargo test --locked --lib -- --ignored tests::vectors::

tree() { cargo tree --locked --package quorate-bls --edges "$1" --prefix none --format "$2" | sed 's/ (\*)$//' | sort -u; }
crates="$(tree normal,build '{p}' | wc -l)"
echo "quorate-bls has $crates crates in its tree."
[ "$crates" -le 35 ]
if tree normal '{p} {f}' | grep -E '^blst .*(portable|no-threads)'; then
    echo "quorate-bls turns on a feature of blst."
    exit 1
fi

# A lane operation outside `outlined!` still gives the right answer, but each intrinsic then becomes a call.
symbols="$(nm --demangle "$QUORATE")"
if grep -E '_mm(256|512)_(madd52|fmadd|(add|sub|srai|srlv|sllv)_epi64|permute|mask_blend|blendv|unpack..?_epi64)' <<<"$symbols"; then
    echo "These intrinsics were not inlined."
    exit 1
fi
