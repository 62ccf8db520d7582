#!/usr/bin/env bash
# Time and memory of mining with its defaults, beside sentence-transformers' paraphrase_mining. SIZES names the texts.
source "$(dirname "$0")/settings.sh"

sizes="500 20000 100000" flags=()
[ "$PROFILE" != smoke ] || sizes=60 flags=(--bi_model_name_or_path "$retriever" --max_vetoed 0)
for size in ${SIZES:-$sizes}; do
  measure "mining-speed-$size" mining_speed.py "$retriever" "${DATA_DIR:-}" "$size" ${flags[@]+"${flags[@]}"}
done
