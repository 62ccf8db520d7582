#!/usr/bin/env bash
# Pre-training by --preset cpu, then fine-tuning on few labels, beside the same fine-tuning of the original encoder.
source "$(dirname "$0")/../common.sh"

start=(--preset cpu)
if [ "$PROFILE" = smoke ]; then start+=(--model_name_or_path tiny --guide_model_name_or_path tiny); fi
finetuning=(--per_device_train_batch_size 16 --learning_rate 5e-5 --freeze_embeddings --eval_strategy no --save_strategy no)
for task in ${TASKS:-sst2 takeaway}; do
  encoder "$task-pretrain-preset" --task_name "$task" "${start[@]}" "$@"
  for size in ${SIZES:-64 500}; do
    for seed in ${SEEDS:-1 2 3}; do
      # Each seed draws its own labels. Very few labels are read more often, or the control would be undertrained.
      train "$task-$size-preset-seed$seed" run_classification.py --task_name "$task" --seed "$seed" --split_seed "$seed" \
        --model_name_or_path "$OUT/$task-pretrain-preset" --max_train_samples "$size" \
        --num_train_epochs $((size < 200 ? 16 : 4)) "${finetuning[@]}" "$@"
    done
  done
done
report preset
