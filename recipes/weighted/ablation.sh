#!/usr/bin/env bash
# Figures 3 to 5: the full method without each of its parts, on takeaway, with all labels and with 64.
export TASKS=takeaway SIZES=${SIZES:-64 all} SYSTEMS=${SYSTEMS:-no-pretraining full no-augmentation no-weighting}
exec "$(dirname "$0")/few_labels.sh" "$@"
