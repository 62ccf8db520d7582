#!/usr/bin/env bash
# Pre-training by --preset cpu, then fine-tuning on 500 labels, beside the same fine-tuning of the original encoder.
source "$(dirname "$0")/../common.sh"

start=(--preset cpu)
if [ "$PROFILE" = smoke ]; then start+=(--model_name_or_path tiny --guide_model_name_or_path tiny); fi
for task in ${TASKS:-sst2 takeaway}; do
  encoder "$task-pretrain-preset" --task_name "$task" "${start[@]}" "$@"
  for seed in ${SEEDS:-1 2 3}; do
    train "$task-500-preset-seed$seed" run_classification.py --task_name "$task" --seed "$seed" \
      --model_name_or_path "$OUT/$task-pretrain-preset" --max_train_samples 500 --num_train_epochs 4 \
      --per_device_train_batch_size 16 --learning_rate 5e-5 --freeze_embeddings --eval_strategy no "$@"
  done
done
report preset
