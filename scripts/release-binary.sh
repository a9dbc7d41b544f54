#!/usr/bin/env bash
# Builds the static binary of one architecture, on a Linux machine of either.
# Usage: scripts/release-binary.sh OUTPUT amd64|arm64
set -euo pipefail

usage="usage: $0 OUTPUT amd64|arm64"
output="${1:?$usage}" arch="${2:?$usage}"
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

case "$arch $(uname -m)" in
  "amd64 x86_64" | "arm64 aarch64") "$root/scripts/static.sh" "$output" "$arch" ;;
  *)
    "$root/scripts/tools.sh" cross
    # kube asks for Rust 1.95, but builds with the pinned one. So must this project's own code.
    RUSTC="$root/.tools/cross/bin/rustc" "$root/scripts/static.sh" "$output" "$arch" --ignore-rust-version
    ;;
esac
