#!/usr/bin/env bash
# Builds the statically linked Linux binary.
# Usage: scripts/static.sh OUTPUT [ARCH [CARGO FLAG...]]   (amd64 or arm64; this machine's by default)
set -euo pipefail

output="${1:?usage: $0 OUTPUT [amd64|arm64]}"
[[ "$output" == /* ]] || output="$PWD/$output"
cd "$(dirname "${BASH_SOURCE[0]}")/.."

case "${2:-$(uname -m)}" in
  amd64 | x86_64) cpu=x86_64 ;;
  arm64 | aarch64) cpu=aarch64 ;;
  *)
    echo "the architecture must be amd64 or arm64" >&2
    exit 2
    ;;
esac
target="$cpu-unknown-linux-gnu"
if [[ "$cpu" != "$(uname -m)" ]]; then
  if ! command -v "$cpu-linux-gnu-gcc" >/dev/null; then
    echo "$cpu-linux-gnu-gcc is needed: on Debian and Ubuntu, install crossbuild-essential-$2" >&2
    exit 1
  fi
  export "CARGO_TARGET_${cpu^^}_UNKNOWN_LINUX_GNU_LINKER=$cpu-linux-gnu-gcc"
fi

# Slower to build than the release profile, and a good deal smaller.
export CARGO_PROFILE_RELEASE_LTO=fat CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1
# Nothing catches a panic, and the code to unwind one is a tenth of the binary.
export CARGO_PROFILE_RELEASE_PANIC=abort
# An explicit --target keeps the flag away from proc macros, which cannot be linked statically.
RUSTFLAGS="${RUSTFLAGS:-} -C target-feature=+crt-static" \
  cargo build --locked --release --bin upgrade-sweep --target "$target" "${@:3}"
binary="${CARGO_TARGET_DIR:-target}/$target/release/upgrade-sweep"

# Each upgrade may have to pull the image, inside Helm's timeout.
size="$(wc -c <"$binary")"
if ((size > 14 * 1024 * 1024)); then
  echo "$binary has $size bytes, which is more than 14 MiB" >&2
  exit 1
fi
install -D --mode 755 "$binary" "$output"
