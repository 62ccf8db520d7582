#!/usr/bin/env bash
# The stack in Track C. `paper` trains a model for each target; the others train one, on Marathi and Telugu.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) targets=${LANGUAGES:-afr amh arb arq ary eng esp hau hin ind kin pan} settings=(--fp16) ;;
  paper-cpu | small) targets=${LANGUAGES:-all} settings=(--preset cpu) ;;
  smoke) targets=${LANGUAGES:-all} settings=(--preset cpu --siamese --model_name_or_path tiny --bi_model_name_or_path tiny) ;;
esac
for target in $targets; do
  train "c-stack-$target" run_str.py --track c --language "$target" "${settings[@]}" "$@"
done
report track-c
