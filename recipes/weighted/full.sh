#!/usr/bin/env bash
# The full method with all labels: the rows "Ours" of the paper's Tables 3 to 5.
source "$(dirname "$0")/settings.sh"

full_method "$@"
report full
