#!/usr/bin/env bash
# The stack in Track C. `paper` trains a model for each target; `small` trains one, on Marathi and Telugu.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) targets=${LANGUAGES:-afr amh arb arq ary eng esp hau hin ind kin pan} settings=(--fp16) ;;
  small | smoke) targets=${LANGUAGES:-all} settings=(--bi_num_layers 4 --cross_encoder false) ;;
esac
for target in $targets; do
  train "c-stack-$target" run_str.py --track c --language "$target" "${settings[@]}" "$@"
done
report track-c
