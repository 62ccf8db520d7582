#!/usr/bin/env bash
# Tables 6 and 7: every system against every other, on the runs of Tables 4 and 5.
source "$(dirname "$0")/settings.sh"

compare mrpc "$@"
[ "$PROFILE" = paper ] || systems=${SYSTEMS:-crobi}
compare paws "$@"
report significance
