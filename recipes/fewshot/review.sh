#!/usr/bin/env bash
# The advice of `pairlab label`, with a simulated person: its suspects, its order of labelling, and its interval.
source "$(dirname "$0")/settings.sh"

tasks="takeaway banking77"
[ "$PROFILE" != smoke ] || tasks=takeaway
for task in ${TASKS:-$tasks}; do measure review "$task" "$@"; done
