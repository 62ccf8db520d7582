#!/usr/bin/env bash
# What `pairlab label` tells a simulated person: its claims over rounds and at worst, unfamiliar rows, and suspect labels.
source "$(dirname "$0")/settings.sh"

rounds="clinc_cards clinc_cards_clean atis counterfactual takeaway sst2 tnews banking77"
strays=clinc_cards suspects="takeaway banking77" made_up_sheets=1000
[ "$PROFILE" != smoke ] || rounds=takeaway strays="" suspects=takeaway made_up_sheets=2
for task in ${TASKS:-$rounds}; do measure rounds "$task" "$@"; done
[ -z "${TASKS:-}" ] || exit 0
measure worst_case "$made_up_sheets" "$@"
for task in $strays; do measure strays "$task" "$@"; done
for task in $suspects; do measure suspects "$task" "$@"; done
