#!/usr/bin/env bash
# Ensembles of the runs from roberta-large-mnli with the finished MRPC runs that OTHER_RUNS names, or else with the direct run:
# with each of them, and with all. Choose among the ensembles on dev.
source "$(dirname "$0")/settings.sh"

if [ -n "${OTHER_RUNS:-}" ]; then
  read -ra others <<<"$OTHER_RUNS"
else
  pairs mrpc crobi 1 "$@"
  others=("${RUNS[@]}")
fi
RUNS=()
for seed in $costly_seeds; do from_mnli_checkpoint "$seed" "$@"; done
large=("${RUNS[@]}")
RUNS+=("${others[@]}")

ensembles=()
for other in "${others[@]}"; do ensembles+=(--ensemble "with-${other##*/}" "${large[@]}" "$other"); done
if [ ${#others[@]} -gt 1 ]; then ensembles+=(--ensemble with-all "${RUNS[@]}"); fi
report mrpc-mixed-ensemble "${ensembles[@]}"
