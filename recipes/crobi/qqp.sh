#!/usr/bin/env bash
# Table 3: CROBI on QQP. On GLUE's test set, each run and their ensemble get the submission file QQP.tsv.
source "$(dirname "$0")/settings.sh"

for seed in $costly_seeds; do pairs qqp crobi "$seed" "$@"; done
report qqp
