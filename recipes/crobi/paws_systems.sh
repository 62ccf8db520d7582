#!/usr/bin/env bash
# Table 4: CROBI and the comparison systems on PAWS-Wiki.
source "$(dirname "$0")/settings.sh"

[ "$PROFILE" = paper ] || systems=${SYSTEMS:-crobi}
compare paws "$@"
report paws-systems
