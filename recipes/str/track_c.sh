#!/usr/bin/env bash
# The stack in Track C. A run learns from every Track A language that is not among its targets. `paper` has a run for each
# target, `paper-cpu` two runs with a group of targets each, and `small` one run, which leaves it Marathi and Telugu.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) groups=${LANGUAGES:-afr amh arb arq ary eng esp hau hin ind kin pan} settings=(--fp16) ;;
  paper-cpu) # each run keeps a European language, an Arabic dialect and a language from south of the Sahara to learn from
    groups=${LANGUAGES:-afr-amh-arb-ary-esp-hin-ind-kin-pan arq-eng-hau}
    settings=(--freeze_embeddings --num_train_epochs 1 --learning_rate 4e-5)
    ;;
  small) groups=${LANGUAGES:-all} settings=(--preset cpu) ;;
  smoke) groups=${LANGUAGES:-all} settings=(--preset cpu --siamese --model_name_or_path tiny --bi_model_name_or_path tiny) ;;
esac
for group in $groups; do
  IFS=- read -ra targets <<<"$group"
  train "c-stack-$group" run_str.py --track c --language "${targets[@]}" "${settings[@]}" "$@"
done
report track-c
