#!/usr/bin/env bash
# Prints how many scenarios this machine can run at once: two for each core, memory permitting.
set -euo pipefail

by_cores=$(($(getconf _NPROCESSORS_ONLN) * 2))
by_memory="$by_cores"
if [[ -r /proc/meminfo ]]; then
  by_cores=$(($(nproc) * 2))
  by_memory="$(awk '/^MemTotal:/ { print int($2 / 1500000) }' /proc/meminfo)"
fi
threads=$((by_cores < by_memory ? by_cores : by_memory))
echo $((threads < 1 ? 1 : threads > 16 ? 16 : threads))
