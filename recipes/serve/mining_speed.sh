#!/usr/bin/env bash
# Time and memory of mining beside sentence-transformers, on the distinct texts of the tasks in DATA_DIR.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then sizes=${SIZES:-100}; else sizes=${SIZES:-10000 100000}; fi
pairs qqp crobi+whole 1 "$@"
for size in $sizes; do
  measure "mining-speed-$size" mining_speed.py "$OUT/qqp-crobi+whole-seed1" "$retriever" "${DATA_DIR:-}" "$size"
done
