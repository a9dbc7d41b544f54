#!/usr/bin/env bash
# Runs every linter, the quick ones first.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/tools.sh helm lint
# actionlint runs shellcheck on the workflows' steps if it finds it.
export PATH="$PWD/.tools/lint/bin:$PATH"

cargo fmt --check
find scripts tests -name '*.sh' -exec shellcheck .ci/run {} +
actionlint .github/workflows/*.yaml
cargo deny --locked check licenses sources
for helm in helm3 helm4; do
  for plan in chart-hook/plans/*.yaml; do
    ".tools/$helm/bin/helm" lint --quiet --strict chart-hook --set "plan=$(basename "$plan" .yaml)"
  done
done
# --all-targets leaves out the targets that have test = false.
cargo clippy --locked --all-targets --test '*' -- -D warnings
