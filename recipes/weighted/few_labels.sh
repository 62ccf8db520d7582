#!/usr/bin/env bash
# The ablation, with 500 labels and all of train as unlabelled text.
source "$(dirname "$0")/settings.sh"

# The last epoch is kept: choosing one on the dev set would use more labels than 500.
few=(--max_train_samples 500 --per_device_train_batch_size 16 --eval_strategy no)
case $PROFILE in
  paper) few+=(--num_train_epochs 10 --learning_rate 3e-5) ;;
  small | smoke) few+=(--num_train_epochs 4) ;;
esac
for task in ${TASKS:-takeaway sst2}; do
  settings "$task"
  finetuning=(--control false "${few[@]}")
  pretrain "$task-pretrain-full" "$@"
  pretrain "$task-pretrain-no-augmentation" --augmentations none "$@"
  pretrain "$task-pretrain-no-weighting" --weighting false "$@"
  for seed in ${SEEDS:-1 2 3}; do
    classify "$task-500-no-pretraining-seed$seed" "${backbone[@]}" --seed "$seed" "$@"
    for variant in full no-augmentation no-weighting; do
      classify "$task-500-$variant-seed$seed" --model_name_or_path "$OUT/$task-pretrain-$variant" --seed "$seed" "$@"
    done
  done
done
report few-labels
