#!/usr/bin/env bash
# Runs a command as if these programs were not installed. Other processes still see them. Needs root.
# Usage: scripts/without.sh PROGRAM... -- COMMAND...
set -euo pipefail

files=()
while [[ "${1:?usage: $0 PROGRAM... -- COMMAND...}" != -- ]]; do
  mapfile -t -O "${#files[@]}" files < <(PATH="$PATH:/usr/bin:/usr/sbin" type -aP "$1")
  shift
done

# A shorter PATH would not do, since tests set their own. The mounts end with the command.
# shellcheck disable=SC2016
exec unshare --mount sh -ec '
  while [ "$1" != -- ]; do
    mount --bind /dev/null "$1"
    shift
  done
  shift
  exec "$@"
' without "${files[@]}" "$@"
