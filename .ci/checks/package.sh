#!/usr/bin/env bash
# Installs from the packaged crates and from the last commit, runs both outside the checkout, and builds another crate
# on the library alone. Debug builds, which share the tests' dependencies, keep this to a few minutes.
set -euo pipefail

checkout="$PWD"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="$QUORATE_TARGET"

rm -f "$QUORATE_TARGET"/package/quorate-*.crate
cargo package --workspace --locked --no-verify --allow-dirty
mkdir "$work/crate" "$work/bls"
tar -xzf "$QUORATE_TARGET"/package/quorate-[0-9]*.crate -C "$work/crate" --strip-components 1
tar -xzf "$QUORATE_TARGET"/package/quorate-bls-[0-9]*.crate -C "$work/bls" --strip-components 1
cd "$work"

# The packaged crate takes the packaged quorate-bls in place of a published one.
packaged=(--config "patch.crates-io.quorate-bls.path='$work/bls'")
quick=(--quiet --debug --config profile.dev.package.quorate.opt-level=0 --config profile.dev.package.quorate-bls.opt-level=0)
cargo update --quiet "${packaged[@]}" --manifest-path crate/Cargo.toml quorate-bls
cargo install "${quick[@]}" "${packaged[@]}" --locked --root from-crate --path crate
cargo install "${quick[@]}" --locked --root from-git --git "file://$checkout" --rev "$(git -C "$checkout" rev-parse HEAD)" quorate
for root in from-crate from-git; do
    "$root/bin/quorate" demo >/dev/null
    "$root/bin/quorate" verify --validators crate/datasets/sample/set-0.json crate/datasets/sample/certificates.jsonl
    "$root/bin/quorate" completions bash | bash -n
done

cargo new --quiet --vcs none user
cp crate/Cargo.lock user
echo 'quorate = { path = "../crate", default-features = false }' >>user/Cargo.toml
cat >user/src/main.rs <<'EOF'
use quorate::{engine::Engine, formats, protocol::Ruling};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::new(Default::default())?;
    let sets = formats::read_sets(["set-0.json"], |draft| engine.load_set(draft))?;
    let records = formats::Reader::new(formats::Source::open("certificates.jsonl")?).collect::<Result<Vec<_>, _>>()?;
    assert!(engine.verify(&sets, &records).iter().all(|outcome| outcome.ruling() == Ruling::Certified));
    Ok(())
}
EOF
cargo check --quiet "${packaged[@]}" --manifest-path user/Cargo.toml
