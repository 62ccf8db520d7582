#!/usr/bin/env bash
# The stack in Track A: one model for all nine languages.
source "$(dirname "$0")/../common.sh"

minilm=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
case $PROFILE in
  paper) settings=(--fp16) ;;
  small | smoke) settings=(--siamese --model_name_or_path "$minilm" --bi_model_name_or_path "$minilm" --freeze_embeddings
    --max_seq_length 80 --max_train_samples 2000 --num_train_epochs 1 --learning_rate 7e-5 --eval_strategy no) ;;
esac
for seed in ${SEEDS:-1}; do
  train "a-stack-seed$seed" run_str.py --track a --seed "$seed" "${settings[@]}" "$@"
done
report track-a
