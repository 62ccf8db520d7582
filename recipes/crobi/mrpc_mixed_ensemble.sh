#!/usr/bin/env bash
# Ensembles of the runs of mrpc.sh with other finished MRPC runs, which OTHER_RUNS names. Choose among them on dev.
source "$(dirname "$0")/settings.sh"

for seed in $seeds; do
  pairs mrpc crobi "$seed" "$@"
  from_mnli_checkpoint "$seed" "$@"
done
ensembles=(--ensemble both "${RUNS[@]}")
if [ -n "${OTHER_RUNS:-}" ]; then
  read -ra others <<<"$OTHER_RUNS"
  RUNS+=("${others[@]}")
  ensembles+=(--ensemble both-and-others "${RUNS[@]}")
  ensembles+=(--ensemble large-mnli-and-others 'mrpc-crobi+large-mnli-*' "${others[@]}")
fi
report mrpc-mixed-ensemble "${ensembles[@]}"
