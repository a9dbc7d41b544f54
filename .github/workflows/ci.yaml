name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: clippy, rustfmt
      - uses: mamba-org/setup-micromamba@v2
      - name: Run every check
        # The end-to-end tests start a kubelet, which needs root.
        run: |
          git config --global --add safe.directory '*'
          sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: mamba-org/setup-micromamba@v2
      - name: Check the dependencies for known vulnerabilities
        run: |
          scripts/tools.sh lint
          .tools/lint/bin/cargo-deny --locked check advisories
