#!/usr/bin/env bash
# Section 4.5: the grid over batch size and learning rate. Its report shows validation scores only.
source "$(dirname "$0")/settings.sh"

if [[ $PROFILE == paper* ]]; then rates="1e-5 2e-5 3e-5"; else rates="2.5e-5 5e-5"; fi
for batch in 16 32; do
  for rate in $rates; do
    for seed in ${SEEDS:-1}; do
      pairs "${TASK:-mrpc}" "crobi+batch$batch-rate$rate" "$seed" --do_train --do_eval \
        --per_device_train_batch_size "$batch" --learning_rate "$rate" "$@"
    done
  done
done
report grid --split validation
