# Sourced by scripts that need cargo-c and Go. Takes them from conda-forge into $QUORATE_TARGET, unless they are installed.
PATH="$PATH:$QUORATE_TARGET/c-tools/bin"
if ! command -v cargo-cinstall >/dev/null || ! command -v go >/dev/null; then
    command -v micromamba >/dev/null || { echo "Install cargo-c and Go, or micromamba." && exit 1; }
    micromamba create --quiet --yes --prefix "$QUORATE_TARGET/c-tools" --channel conda-forge cargo-c go-nocgo >/dev/null
fi
export CGO_ENABLED=1 CC="${CC:-cc}" GOTOOLCHAIN=local GOFLAGS=-buildvcs=false

# use_libquorate PREFIX
use_libquorate() {
    export PKG_CONFIG_PATH="$1/lib/pkgconfig" LD_LIBRARY_PATH="$1/lib"
    # Go's cache heeds these flags, but not what pkg-config prints, so it would link an earlier prefix.
    export CGO_CFLAGS="-O2 -I$1/include"
}
