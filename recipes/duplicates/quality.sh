#!/usr/bin/env bash
# Mining without labels on four sets in DATA_DIR, beside cosine alone and, if it is installed, SemHash.
source "$(dirname "$0")/../common.sh"

sets="comqa abt_buy bq hadoop" encoder=()
[ "$PROFILE" != smoke ] || sets=bq encoder=("$OUT/smoke/tiny")
for name in ${TASKS:-$sets}; do
  result=$OUT/quality-$name${DTYPE:+-$DTYPE}.json
  [ -f "$result" ] || step "$PYTHON" "$ROOT/recipes/duplicates/quality.py" "${DATA_DIR:-data}" "$name" "$result" "${encoder[@]}"
  if [ -n "${RECORD:-}" ]; then step cp "$result" "$RECORD/"; fi
done
