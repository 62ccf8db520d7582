#!/usr/bin/env bash
# Table 5: CROBI and the comparison systems on MRPC, with no intermediate task.
source "$(dirname "$0")/settings.sh"

compare mrpc "$@"
report mrpc-systems
