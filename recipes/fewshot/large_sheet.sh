#!/usr/bin/env bash
# `pairlab label` on ROWS rows, as whole jobs: time, memory and accuracy. RELEASE_DIR names a release's checkout to race.
source "$(dirname "$0")/settings.sh"

dtype=auto
tasks="emotions sources"
[ "$PROFILE" != smoke ] || tasks=sst2
for task in ${TASKS:-$tasks}; do measure large_sheet "$task-${ROWS:-50000}" "$@"; done
