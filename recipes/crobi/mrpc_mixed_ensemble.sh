#!/usr/bin/env bash
# The ensemble of the direct run and those from roberta-large-mnli: alone, with each of the finished MRPC runs that
# OTHER_RUNS names, and with all of them. Choose among the ensembles on dev.
source "$(dirname "$0")/settings.sh"

pairs mrpc crobi 1 "$@"
for seed in $costly_seeds; do from_mnli_checkpoint "$seed" "$@"; done
large=("${RUNS[@]}")
ensembles=(--ensemble large "${large[@]}")

read -ra others <<<"${OTHER_RUNS:-}"
RUNS+=("${others[@]}")
for other in "${others[@]}"; do ensembles+=(--ensemble "with-${other##*/}" "${large[@]}" "$other"); done
if [ ${#others[@]} -gt 1 ]; then ensembles+=(--ensemble with-all "${RUNS[@]}"); fi
report mrpc-mixed-ensemble "${ensembles[@]}"
