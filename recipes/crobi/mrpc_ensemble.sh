#!/usr/bin/env bash
# Table 2: the mean probabilities of CROBI runs after MNLI, after PAWS, and with no intermediate task.
source "$(dirname "$0")/settings.sh"

bagging "$@"
report mrpc-ensemble --ensemble all-crobi 'mrpc-crobi-*'
