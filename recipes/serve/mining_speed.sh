#!/usr/bin/env bash
# Time and memory of mining with its defaults, beside sentence-transformers' paraphrase_mining; and of index queries.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then sizes=60 vetoed=0; else sizes=100000 vetoed=2000; fi
for size in ${SIZES:-$sizes}; do
  measure "mining-speed-$size" mining_speed.py "$retriever" "$vetoed" "${DATA_DIR:-}" "$size"
done
