#!/usr/bin/env bash
# The cross-encoder on MRPC with and without SMART, for six epochs: a regulariser needs a long run to pay.
source "$(dirname "$0")/settings.sh"

for seed in $seeds; do
  for system in cross cross-smart; do pairs mrpc "$system+6-epochs" "$seed" --num_train_epochs 6 "$@"; done
  # The default average of the weights spans 1,000 steps, which on MRPC is most of the run.
  pairs mrpc cross-smart+6-epochs-short-average "$seed" --num_train_epochs 6 --smart_momentum 0.99 "$@"
done
report smart
