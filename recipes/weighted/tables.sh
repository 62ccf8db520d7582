#!/usr/bin/env bash
# Tables 3 to 5: the full method and the comparison systems, with all labels.
source "$(dirname "$0")/settings.sh"

full_method "$@"
baselines "$@"
report tables
