#!/usr/bin/env bash
# CROBI from 300 training pairs, with its head started from the NLI model's and at random; and PAWS from 2,000 pairs.
source "$(dirname "$0")/settings.sh"

for task in ${TASKS:-mrpc paws qqp stsb mnli}; do
  for seed in $seeds; do
    pairs "$task" crobi+300 "$seed" --max_train_samples 300 --reuse_head "$@"
    pairs "$task" crobi+300-random-head "$seed" --max_train_samples 300 --reuse_head false "$@"
  done
done
if [ "$PROFILE" = small ]; then # what the preset's NLI model knows before any training
  pairs mnli cross+untrained 1 --model_name_or_path cross-encoder/nli-deberta-v3-small --do_eval "$@"
fi
for seed in $costly_seeds; do pairs paws crobi+2000 "$seed" --max_train_samples 2000 "$@"; done
report few-pairs
