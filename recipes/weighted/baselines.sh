#!/usr/bin/env bash
# The comparison systems of the paper's Tables 3 to 5: CRNN, AEDA and LFCN, and the encoder without pre-training.
source "$(dirname "$0")/settings.sh"

baselines "$@"
report baselines
