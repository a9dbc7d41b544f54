#!/usr/bin/env bash
# Puts static binaries through the Dockerfile's final stage, and writes one image index as an OCI archive.
# Usage: scripts/image-archive.sh NAME:TAG OUTPUT ARCH=BINARY...
set -euo pipefail

if (($# < 3)); then
  echo "usage: $0 NAME:TAG OUTPUT ARCH=BINARY..." >&2
  exit 2
fi
image="$1" output="$2"
shift 2

if ! command -v buildah >/dev/null; then
  echo "buildah is needed to write an OCI archive: install it with your package manager" >&2
  exit 1
fi

work="$(mktemp -d)"
# buildah leaves read-only folders in its storage.
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
# Storage of its own leaves the user's images alone, and vfs needs no mounts.
buildah=(buildah --log-level error --root "$work/storage" --runroot "$work/run" --storage-driver vfs)
for pair; do
  install -D --mode 755 "${pair#*=}" "$work/context/dist/upgrade-sweep"
  "${buildah[@]}" build --quiet --isolation chroot --build-arg BINARY=prebuilt \
    --platform "linux/${pair%%=*}" --manifest index \
    --file "$(dirname "${BASH_SOURCE[0]}")/../Dockerfile" "$work/context" >/dev/null
done
"${buildah[@]}" manifest push --quiet --all index "oci-archive:$output:$image"
