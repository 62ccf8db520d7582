#!/usr/bin/env bash
# Sentence-CROBI alone on MRPC. Its small profile is the largest model that two cores train in half an hour.
source "$(dirname "$0")/settings.sh"

system=crobi
if [ "$PROFILE" != paper ]; then
  system=crobi+distilroberta cross=distilbert/distilroberta-base settings=(--num_train_epochs 3 --learning_rate 3e-5)
fi
for seed in $costly_seeds; do pairs mrpc "$system" "$seed" "$@"; done
report mrpc
