#!/usr/bin/env bash
# Mining on the sets in DATA_DIR, without labels and after 100 verdicts, beside trigram TF-IDF. It first fits the
# matcher's prior, and again with each set left out. To use a new prior, copy $OUT/prior/prior.json to pairlab/duplicates/.
source "$(dirname "$0")/../common.sh"

sets="amazon_google dblp_acm fodors_zagats cora abt_buy comqa hadoop bq febrl3 febrl4" extra=$OUT/prior
if [ "$PROFILE" = smoke ]; then
  sets=bq extra=$OUT/smoke/tiny
elif [ ! -f "$extra/prior-without-hadoop.json" ]; then
  step "$PYTHON" "$ROOT/recipes/duplicates/prior.py" "${DATA_DIR:-data}" "$extra"
fi
for name in ${TASKS:-$sets}; do
  result=$OUT/quality-$name${DTYPE:+-$DTYPE}.json
  own=$extra
  # Naming the encoder leaves out the NLI check, which takes most of the time on BQ's thousands of alike pairs.
  if [ "$name" = bq ] && [ "$PROFILE" != smoke ]; then own=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2; fi
  [ -f "$result" ] || step "$PYTHON" "$ROOT/recipes/duplicates/quality.py" "${DATA_DIR:-data}" "$name" "$result" "$own"
  if [ -n "${RECORD:-}" ]; then step cp "$result" "$RECORD/"; fi
done
