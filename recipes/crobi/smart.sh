#!/usr/bin/env bash
# The cross-encoder on MRPC with and without SMART, for six epochs: a regulariser needs a long run to pay.
source "$(dirname "$0")/settings.sh"

for seed in $seeds; do
  for system in cross cross-smart; do pairs mrpc "$system+6-epochs" "$seed" --num_train_epochs 6 "$@"; done
done
report smart
