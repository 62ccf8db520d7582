#!/usr/bin/env bash
# CROBI on Chinese bank questions, beside a cosine with a fitted threshold. It reads DATA_DIR/bq/pairs.csv.
source "$(dirname "$0")/settings.sh"

encoder=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
case $PROFILE in
  paper*) cross=google-bert/bert-base-chinese bi=$cross ;;
  smoke) encoder=$OUT/smoke/tiny ;;
esac
step "$PYTHON" "$ROOT/recipes/crobi/split_pairs.py" "${DATA_DIR:-data}/bq/pairs.csv" "$OUT/bq"
step "$PYTHON" "$ROOT/recipes/crobi/cosine_baseline.py" "$encoder" "$OUT/bq" "${RECORD:-$OUT}/bq-cosine.json"

files=(--train_file "$OUT/bq/train.csv" --validation_file "$OUT/bq/dev.csv" --test_file "$OUT/bq/test.csv")
files+=(--max_seq_length 128 --bi_max_seq_length 35) # as in the paper's own tasks
system_flags crobi

# bq NAME FLAG...: a run for each seed.
bq() {
  for seed in $costly_seeds; do
    DATA_DIR="" train "bq-$1-seed$seed" run_glue_pairs.py "${files[@]}" --seed "$seed" "${settings[@]}" "${flags[@]}" "${@:2}"
  done
}

bq crobi "$@"
bq crobi+symmetric --symmetric true "$@"
bq crobi+symmetric-mpnet --symmetric true \
  --bi_model_name_or_path sentence-transformers/paraphrase-multilingual-mpnet-base-v2 "$@"
members=("${RUNS[@]}")
if [ "$PROFILE" = small ]; then bq crobi+mdeberta --model_name_or_path MoritzLaurer/mDeBERTa-v3-base-mnli-xnli "$@"; fi
report chinese --ensemble bert-base-chinese "${members[@]}"
