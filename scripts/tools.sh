#!/usr/bin/env bash
# Installs the pinned programs that the tests and linters run into .tools/, from conda-forge.
# Usage: scripts/tools.sh GROUP...   (cluster, oldest-cluster, helm, utilities, node, lint, cross, sbom)
set -euo pipefail

tools="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools"

# provide FOLDER PACKAGE=VERSION...
provide() {
  local prefix="$tools/$1"
  shift
  # The stamp is written last, so an interrupted install, or a changed pin, starts over.
  [[ -f "$prefix/.pins" && "$(<"$prefix/.pins")" == "$*" ]] && return 0
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $*: get it from your package manager (such as 'brew install micromamba') or as the Mamba project's installation guide says" >&2
    exit 1
  fi
  echo "Installing $* into $prefix" >&2
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/.pins"
}

usage() {
  echo "usage: $0 GROUP...   (cluster, oldest-cluster, helm, utilities, node, lint, cross, sbom)" >&2
  exit 2
}

(($#)) || usage
mkdir -p "$tools"
# Two test binaries may start at once.
if command -v flock >/dev/null; then
  exec 9>"$tools/.lock"
  flock 9
fi

for group; do
  case "$group" in
    cluster) provide cluster kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 ;;
    # The oldest Kubernetes that GPUStack supports.
    oldest-cluster) provide oldest-cluster kubernetes-server=1.23.6 kubernetes-client=1.23.6 etcd=3.4.16 ;;
    helm)
      provide helm3 kubernetes-helm=3.19.0
      provide helm4 kubernetes-helm=4.2.0
      ;;
    utilities) provide utilities openssl=3.5 util-linux=2.41 ;;
    node) provide node kubernetes-node=1.34.3 ;;
    lint) provide lint shellcheck=0.11.0 actionlint=1.7.12 cargo-deny=0.19.0 ;;
    # 1.94 is the newest Rust that conda-forge has with the standard libraries of both architectures.
    cross) provide cross rust=1.94.0 rust-std-{x86_64,aarch64}-unknown-linux-gnu=1.94.0 ;;
    sbom) provide sbom syft=1.44.0 ;;
    *) usage ;;
  esac
done
