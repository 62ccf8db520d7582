#!/usr/bin/env bash
# Time and memory of mining with its defaults, beside sentence-transformers' paraphrase_mining; and of index queries.
source "$(dirname "$0")/settings.sh"

# A limit of a million pairs for the NLI model is none, as by default.
if [ "$PROFILE" = smoke ]; then sizes=60 vetoed=0; else sizes=20000 vetoed=1000000; fi
for size in ${SIZES:-$sizes}; do
  measure "mining-speed-$size" mining_speed.py "$retriever" "$vetoed" "${DATA_DIR:-}" "$size"
done
