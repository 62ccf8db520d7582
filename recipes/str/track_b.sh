#!/usr/bin/env bash
# The stack in Track B: no labels, and one setting for all twelve languages.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) settings=() ;;
  small) settings=(--bi_num_layers 4) ;;
esac
train b-stack run_str.py --track b "${settings[@]}" "$@"
