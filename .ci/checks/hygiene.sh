#!/usr/bin/env bash
# The library builds and documents itself without default features, the fuzz targets compile, no dependency is unused,
# and the docs' links lead somewhere.
set -euo pipefail

export RUSTDOCFLAGS="--deny warnings"
cargo clippy --locked --package quorate --no-default-features -- --deny warnings
cargo doc --locked --no-deps --no-default-features
cargo doc --locked --no-deps
cargo fmt --check --manifest-path fuzz/Cargo.toml
cp Cargo.lock fuzz/
cargo clippy --manifest-path fuzz/Cargo.toml --target-dir "$QUORATE_TARGET" -- --deny warnings

status=0
problem() { echo "$1" && status=1; }
dependencies() { cargo tree --locked --package quorate --prefix none --format '{lib}' "$@" | sort -u; }

if dependencies --no-default-features --edges normal | grep -xE 'tokio|clap|hyper'; then
    problem "The library needs these without its default features."
fi
for crate in $(dependencies --depth 1 --edges normal); do
    grep -rqE "\b$crate::" src || problem "The dependency $crate is unused."
done
for crate in $(dependencies --depth 1 --edges dev); do
    grep -rqE "\b$crate::" src tests benches || problem "The development dependency $crate is unused."
done

for page in $(git ls-files '*.md'); do
    for link in $(grep -oE '\]\([^):#]+(#[^)]*)?\)' "$page" | sed -E 's/^\]\(//; s/[#)].*//'); do
        [ -e "$(dirname "$page")/$link" ] || problem "$page links to $link, which does not exist."
    done
done
exit "$status"
