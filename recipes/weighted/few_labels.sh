#!/usr/bin/env bash
# The ablation, and the neighbour term, with few labels and all of train as unlabelled text.
source "$(dirname "$0")/settings.sh"

case $PROFILE in
  paper) sizes="64 500" schedule=(--learning_rate 3e-5) epochs=10 ;;
  paper-cpu) sizes="64 500" schedule=() epochs=4 ;;
  small | smoke) sizes=500 schedule=() epochs=4 ;;
esac
for task in ${TASKS:-takeaway sst2}; do
  settings "$task"
  pretrain "$task-pretrain-full" "$@"
  pretrain "$task-pretrain-no-augmentation" --augmentations none "$@"
  pretrain "$task-pretrain-no-weighting" --weighting false "$@"
  pretrain "$task-pretrain-neighbours" --neighbour_weight 1 "$@"
  for size in ${SIZES:-$sizes}; do
    # The last epoch is kept, since choosing one on the dev set would use more labels. Very few labels are read more
    # often, or the control would be undertrained.
    finetuning=(--control false --max_train_samples "$size" --per_device_train_batch_size 16 --eval_strategy no
      --num_train_epochs $((size < 200 ? 4 * epochs : epochs)) "${schedule[@]}")
    for seed in ${SEEDS:-1 2 3}; do
      classify "$task-$size-no-pretraining-seed$seed" "${backbone[@]}" --seed "$seed" "$@"
      for variant in full no-augmentation no-weighting neighbours; do
        classify "$task-$size-$variant-seed$seed" --model_name_or_path "$OUT/$task-pretrain-$variant" --seed "$seed" "$@"
      done
    done
  done
done
report few-labels
