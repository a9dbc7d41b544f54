#!/usr/bin/env bash
# Writes the software bill of materials of the Linux binaries, in SPDX.
# Usage: scripts/sbom.sh OUTPUT
set -euo pipefail

output="${1:?usage: $0 OUTPUT}"
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
"$root/scripts/tools.sh" sbom

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
# The lock file also has the crates of the tests and of other systems, which are not shipped.
cargo tree --locked --manifest-path "$root/Cargo.toml" --edges normal --prefix none \
  --target x86_64-unknown-linux-gnu --target aarch64-unknown-linux-gnu >"$work/shipped"
awk 'NR == FNR { shipped["\"" $1 "\" v\"" substr($2, 2) "\""]; next } FNR == 1 || ($4 " v" $7) in shipped' \
  "$work/shipped" RS= ORS='\n\n' "$root/Cargo.lock" >"$work/Cargo.lock"
SYFT_CHECK_FOR_APP_UPDATE=false "$root/.tools/sbom/bin/syft" scan --quiet "dir:$work" \
  --source-name upgrade-sweep --source-version "$("$root/scripts/version.sh")" --output "spdx-json=$output"
