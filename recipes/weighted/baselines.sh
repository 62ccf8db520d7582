#!/usr/bin/env bash
# The comparison systems of the paper's Tables 3 to 5: CRNN, AEDA and LFCN.
source "$(dirname "$0")/settings.sh"

case $PROFILE in
  paper) tasks=${TASKS:-takeaway food film} crnn=() encoders=() ;;
  small) tasks=${TASKS:-takeaway} crnn=(--num_train_epochs 3) encoders=(--num_train_epochs 1) ;;
esac
for task in $tasks; do
  settings "$task"
  for seed in ${SEEDS:-1}; do
    classify "$task-crnn-seed$seed" --model crnn --learning_rate 2e-3 "${crnn[@]}" --seed "$seed" "$@"
    classify "$task-aeda-seed$seed" --aeda "${backbone[@]}" "${encoders[@]}" --seed "$seed" "$@"
    classify "$task-lfcn-seed$seed" --model lfcn "${backbone[@]}" "${encoders[@]}" --seed "$seed" "$@"
  done
done
