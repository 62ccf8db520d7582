#!/usr/bin/env bash
# The ablation, and the neighbour term, with few labels and all of train as unlabelled text.
source "$(dirname "$0")/settings.sh"

case $PROFILE in
  paper) tasks="takeaway sst2" sizes="64 500" schedule=(--learning_rate 3e-5) epochs=10 ;;
  paper-cpu) tasks=sst2 sizes="64 500" schedule=() epochs=4 ;;
  small | smoke) tasks="takeaway sst2" sizes=500 schedule=() epochs=4 ;;
esac

# prepare TASK SYSTEM FLAG...: pre-trains as SYSTEM says, and sets `start`, the flags that name its encoder.
prepare() {
  local name=$1-pretrain-$2
  start=(--model_name_or_path "$OUT/$name")
  case $2 in
    no-pretraining) start=("${backbone[@]}") ;;
    full) pretrain "$name" "${@:3}" ;;
    no-augmentation) pretrain "$name" --augmentations none "${@:3}" ;;
    no-weighting) pretrain "$name" --weighting false "${@:3}" ;;
    neighbours) pretrain "$name" --neighbour_weight 1 "${@:3}" ;;
    *) echo "error: unknown system '$2'. See recipes/README.md." >&2; exit 2 ;;
  esac
}

for task in ${TASKS:-$tasks}; do
  settings "$task"
  for system in ${SYSTEMS:-no-pretraining full no-augmentation no-weighting neighbours}; do
    prepare "$task" "$system" "$@"
    for size in ${SIZES:-$sizes}; do
      if [ "$size" = all ]; then
        settings "$task"
        classify "$task-$system-seed1" "${start[@]}" --seed 1 "$@"
        continue
      fi
      # The last epoch is kept, since choosing one on the dev set would use more labels. Very few labels are read more
      # often, or the control would be undertrained.
      finetuning=(--control false --max_train_samples "$size" --per_device_train_batch_size 16 --eval_strategy no
        --save_strategy no --num_train_epochs $((size < 200 ? 4 * epochs : epochs)) "${schedule[@]}")
      for seed in ${SEEDS:-1 2 3}; do
        # With so few labels, their draw matters more than the seed. All systems get the same draws.
        draw=()
        if ((size < 200)); then draw=(--split_seed "$seed"); fi
        classify "$task-$size-$system-seed$seed" "${start[@]}" --seed "$seed" "${draw[@]}" "$@"
      done
    done
  done
done
report few-labels
