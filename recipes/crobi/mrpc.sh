#!/usr/bin/env bash
# Sentence-CROBI on MRPC, with no intermediate task (the paper's Table 5).
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) seeds=${SEEDS:-1 2 3 4 5} settings=(--fp16) ;;
  small) seeds=${SEEDS:-1} settings=(--model_name_or_path distilbert/distilroberta-base
    --bi_model_name_or_path sentence-transformers/all-MiniLM-L6-v2 --num_train_epochs 3 --learning_rate 3e-5) ;;
esac
for seed in $seeds; do
  train "mrpc-seed$seed" run_glue_pairs.py --model crobi --task_name mrpc --seed "$seed" "${settings[@]}" "$@"
done
