#!/usr/bin/env bash
# The stack in Track A: one model for all nine languages.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) settings=(--fp16) ;;
  small) settings=(--model_name_or_path sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 --num_layers 4
    --freeze_embeddings --max_seq_length 128 --max_train_samples 2000 --num_train_epochs 1 --learning_rate 1e-4) ;;
esac
for seed in ${SEEDS:-1}; do
  train "a-stack-seed$seed" run_str.py --track a --seed "$seed" "${settings[@]}" "$@"
done
