#!/usr/bin/env bash
# The release binary on old CPUs under qemu and, where this CPU lacks them, the IFMA lanes under Bochs.
set -euo pipefail

if [ "$(uname -m)" != x86_64 ]; then
    echo "SKIPPED: the emulated CPUs, since this build is not for x86-64."
    exit
fi

install() {
    local root=()
    [ "$(id -u)" -eq 0 ] || root=(sudo)
    [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" = installed ] && return
    "${root[@]}" apt-get -qq update
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@" >/dev/null
}

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

# A tiny sample, since qemu is very slow at the AVX2 lanes' floating point.
"$QUORATE" generate --to "$work/sample" --validators 4 --certificates 6
sample=(--validators "$work/sample/set-0.json" "$work/sample/certificates.jsonl")

# Haswell has AVX2 but no ADX, and qemu64 has not even SSSE3. Each comes with the back end that `auto` must take.
install qemu-user
for model in Haswell-noTSX,check=off:avx2 qemu64:blst; do
    printf '#!/usr/bin/env bash\nexec qemu-x86_64 -cpu %q %q "$@"\n' "${model%:*}" "$QUORATE" >"$work/old"
    chmod +x "$work/old"
    "$work/old" verify "${sample[@]}" | grep "on ${model#*:}"
    status=0
    "$work/old" verify --backend ifma "${sample[@]}" 2>"$work/refusal" || status=$?
    [ "$status" -eq 2 ]
    grep 'no AVX-512 IFMA' "$work/refusal"
done
# On the last model only.
python3 "$QUORATE_SHARED/conformance/run.py" "$work/old"

if grep -qw avx512ifma /proc/cpuinfo; then
    echo "This CPU has AVX-512 IFMA, so kernel.sh and conformance.sh run those lanes without an emulator."
    exit
fi

install binutils bochs bochs-term bochsbios vgabios busybox-static cpio genisoimage isolinux syslinux-common
tests="$(cargo test --locked --lib --no-run --message-format json | grep -oP '"executable":"\K[^"]+/quorate_bls-[^"/]+')"

# What the given back ends print for some conformance cases. conformance.sh checks that blst's lines are right.
cat >"$work/verdicts" <<'VERDICTS'
for name in cases/curve-traps cases/healthy cases/set-key-outside-g1 schemes/min-sig-curve-traps; do
    case="$QUORATE_SHARED/conformance/$name"
    "$QUORATE" verify --json --backend "$1" --validators "$case/set-0.json" "$case/certificates.jsonl" 2>&1
    echo "$name: exit status $?"
done
VERDICTS
sh "$work/verdicts" blst >"$work/expected"

tools/emulate-ifma.sh "$tests" "$QUORATE" "$work" "$QUORATE_SHARED/conformance" <<GUEST
set -ex
export QUORATE="$QUORATE" QUORATE_SHARED="$QUORATE_SHARED"
"$tests" --ignored kernel:: a_small_stack --skip avx2 --skip the_map
sh "$work/verdicts" ifma | diff "$work/expected" -
"$QUORATE" verify ${sample[*]} >summary
grep ifma summary
GUEST
