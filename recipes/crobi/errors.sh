#!/usr/bin/env bash
# Figure 4, Tables 8 and 9: the confusion matrix and the errors of Table 2's ensemble, in report.html.
source "$(dirname "$0")/settings.sh"

bagging "$@"
report errors --ensemble all-crobi 'mrpc-crobi-*' --baseline all-crobi
