#!/usr/bin/env bash
# The full method with all labels: the rows "Ours" of the paper's Tables 3 to 5.
source "$(dirname "$0")/settings.sh"

for task in ${TASKS:-takeaway food film}; do
  settings "$task"
  pretrain "$task-pretrain-full" "$@"
  for seed in ${SEEDS:-1}; do
    classify "$task-full-seed$seed" --model_name_or_path "$OUT/$task-pretrain-full" --seed "$seed" "$@"
  done
done
