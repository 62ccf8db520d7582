#!/usr/bin/env bash
# How the time and memory of mining grow with the texts, apart from encoding them. SIZES names their numbers.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then sizes=60; else sizes="100000 1000000"; fi
for size in ${SIZES:-$sizes}; do
  measure "mining-scale-$size" mining_scale.py "$retriever" "${DATA_DIR:-}" "$size"
done
