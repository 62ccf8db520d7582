#!/usr/bin/env bash
# The ablation that the paper lacks: CROBI against its cross-encoder alone and its bi-encoder alone, on MRPC.
source "$(dirname "$0")/settings.sh"

for seed in $seeds; do
  for system in ${SYSTEMS:-cross crobi bi}; do pairs mrpc "$system" "$seed" "$@"; done
done
report ablation
