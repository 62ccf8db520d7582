#!/usr/bin/env bash
# --model fewshot on public sets, beside balanced logistic regression on the same vectors and on TF-IDF.
source "$(dirname "$0")/settings.sh"

cases="takeaway-16 takeaway-64 takeaway-500 sst2-16 sst2-64 sst2-500 banking77-5 banking77-10 eprstmt tnews goemotions"
for task in clinc_cards atis counterfactual takeaway sst2; do cases+=" $task-random50 $task-random200"; done
cases+=" tnews-random200 banking77-random200 film-random50 film-random200"
[ "$PROFILE" != smoke ] || cases=sst2-16
for case in ${TASKS:-$cases}; do measure accuracy "$case" "$@"; done
