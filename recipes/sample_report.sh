#!/usr/bin/env bash
# The report that docs/report.md shows: small models on the shipped samples. Its scores mean nothing.
PROFILE=small OUT=${OUT:-out/samples}
source "$(dirname "$0")/common.sh"

cross=(--model_name_or_path cross-encoder/ms-marco-MiniLM-L6-v2) bi=sentence-transformers/all-MiniLM-L6-v2
flags=(--num_train_epochs 2 --learning_rate 1e-4 --logging_steps 6 --freeze_embeddings)
for split in train validation test; do flags+=("--${split}_file" "$ROOT/data_utils/samples/pairs_$split.csv"); done
for seed in 1 2; do
  train "crobi-seed$seed" run_glue_pairs.py --model crobi "${cross[@]}" --bi_model_name_or_path "$bi" --seed "$seed" "${flags[@]}" "$@"
  train "cross-seed$seed" run_glue_pairs.py --model cross "${cross[@]}" --seed "$seed" "${flags[@]}" "$@"
done
report samples
