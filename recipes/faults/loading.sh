#!/usr/bin/env bash
# Time and peak memory of loading and checking a file of pairs, as it grows.
source "$(dirname "$0")/../common.sh"

if [ "$PROFILE" = smoke ]; then sizes=${SIZES:-100}; else sizes=${SIZES:-400000 4000000}; fi
for size in $sizes; do
  step "$PYTHON" "$ROOT/recipes/faults/loading.py" "$size" "$OUT/loading-$size.json"
  if [ -n "${RECORD:-}" ]; then step cp "$OUT/loading-$size.json" "$RECORD/"; fi
done
