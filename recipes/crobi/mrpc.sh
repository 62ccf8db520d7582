#!/usr/bin/env bash
# Sentence-CROBI alone on MRPC. At the paper's size, also with a cross-encoder that has been tuned on MNLI.
source "$(dirname "$0")/settings.sh"

for seed in $seeds; do
  pairs mrpc crobi "$seed" "$@"
  if [[ $PROFILE == paper* ]]; then from_mnli_checkpoint "$seed" "$@"; fi
done
report mrpc
