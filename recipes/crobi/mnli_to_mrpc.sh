#!/usr/bin/env bash
# Sentence-CROBI on MNLI and then on MRPC (the paper's section 4.3).
source "$(dirname "$0")/../common.sh"

minilm=sentence-transformers/all-MiniLM-L6-v2
case $PROFILE in
  paper) seeds=${SEEDS:-1 2 3 4 5} settings=(--fp16) ;;
  small) seeds=${SEEDS:-1} settings=(--model_name_or_path "$minilm" --bi_model_name_or_path "$minilm" --num_layers 3
    --intermediate_epochs 1 --intermediate_max_train_samples 3000 --num_train_epochs 1 --learning_rate 1e-4) ;;
esac
for seed in $seeds; do
  train "mnli-mrpc-seed$seed" run_glue_pairs.py --model crobi --intermediate_tasks mnli --task_name mrpc \
    --seed "$seed" "${settings[@]}" "$@"
done
