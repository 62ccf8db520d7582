#!/usr/bin/env bash
# An index's first query, a warm one, an add and the query after it. RELEASE_DIR names a release's checkout to race.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then sizes=60; else sizes=100000; fi
for size in ${SIZES:-$sizes}; do
  measure "index-speed-$size" index_speed.py "$retriever" "${DATA_DIR:-}" "${RELEASE_DIR:-}" "$size"
done
