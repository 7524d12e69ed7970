#!/usr/bin/env bash
# Ethereum mainnet's light-client history, whole and with single bits changed, and files as other software writes them.
set -euo pipefail
cargo test --locked --test ethereum -- --ignored
