#!/usr/bin/env bash
# Installs libquorate, and runs its tests and its C and Go examples on the shared and on the static library.
set -euo pipefail

source crates/c/tools.sh
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
# cargo-c shares no compiled crate with cargo. Unoptimised, the build is brief, and needs more stack than any other.
crates/c/install "$work" --debug --config profile.dev.opt-level=0
use_libquorate "$work"

symbols() { nm --defined-only --extern-only --format just-symbols "$@" | grep -vE '^$|:$' | sort; }
symbols --dynamic "$work/lib/libquorate.so" >"$work/exported"
symbols "$work/lib/libquorate.a" | diff "$work/exported" -
if grep -v '^quorate_' "$work/exported"; then
    echo "These symbols are exported without the prefix."
    exit 1
fi
c++ -fsyntax-only -Wall -Werror -x c++ "$work/include/quorate.h"

# The host's own copy of blst, built as Go builds it: as objects, all of whose symbols are linked.
blst="$(cargo metadata --locked --format-version 1 | grep -oP '"manifest_path":"\K[^"]+/blst-[0-9.]+(?=/Cargo.toml)')/blst"
cc -c -D__BLST_PORTABLE__ -fno-builtin "$blst/src/server.c" -o "$work/blst.o"
cc -c -D__BLST_PORTABLE__ "$blst/build/assembly.S" -o "$work/blst-assembly.o"

sample=("$PWD/datasets/sample/set-0.json" "$PWD/datasets/sample/certificates.jsonl")
"$QUORATE" convert "${sample[0]}" --to "$work/set.bin"
{
    printf 'claim 0: true\nclaim 1: false\n'
    "$QUORATE" verify --json --validators "${sample[@]}" | tac | sort --stable --unique --numeric-sort -t: -k2
} >"$work/expected"

read -ra compile <<<"cc -std=gnu11 -Wall -Wextra -Werror $(pkg-config --cflags quorate)"
shared="$(pkg-config --libs quorate)"
static="$(pkg-config --static --libs quorate | sed 's/-lquorate/-l:libquorate.a/')"
for libraries in "$shared" "$static"; do
    "${compile[@]}" -isystem "$blst/bindings" crates/c/tests/faults.c "$work"/blst*.o $libraries -pthread -o "$work/faults"
    "$work/faults" "${sample[@]}" "$work/set.bin"
    "${compile[@]}" crates/c/examples/verify.c $libraries -o "$work/verify"
    "$work/verify" "${sample[@]}" | diff "$work/expected" -
done

cd crates/c/examples/go
gofmt -d . | diff /dev/null -
go build -o "$work/" ./...
"$work/example" "${sample[@]}" | diff "$work/expected" -
# The linker takes the static library where there is no shared one.
rm "$work"/lib/libquorate.so*
CGO_LDFLAGS="$static" go run . "${sample[@]}" | diff "$work/expected" -
