#!/usr/bin/env bash
# Runs a command, and fails if it wrote into the checkout, other than into the folders for builds and tools.
# Usage: scripts/unchanged-checkout.sh COMMAND...
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Folders are listed with their times too, which shows a file that was made and removed again.
list_files() {
  find . \( -path ./.git -o -path ./target -o -path ./dist -o -path ./.tools \) -prune -o -printf '%p %T@\n' | sort
}

mkdir -p target dist .tools
before="$(list_files)"
"$@"
if ! diff <(echo "$before") <(list_files) >&2; then
  echo "the lines above show what '$*' wrote into the checkout" >&2
  exit 1
fi
