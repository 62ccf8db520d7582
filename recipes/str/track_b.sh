#!/usr/bin/env bash
# The stack in Track B: no labels, and one setting for all twelve languages.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper | paper-cpu) settings=() ;;
  small | smoke) settings=(--bi_model_name_or_path FacebookAI/xlm-roberta-base) ;;
esac
train b-stack run_str.py --track b "${settings[@]}" "$@"
report track-b
