#!/usr/bin/env bash
# The stack in Track C. `paper` trains a model for each target; `small` trains one, on Marathi and Telugu.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) targets=${LANGUAGES:-afr amh arb arq ary eng esp hau hin ind kin pan} settings=(--fp16) ;;
  small | smoke) targets=${LANGUAGES:-all} xlmr=FacebookAI/xlm-roberta-base
    settings=(--siamese --model_name_or_path "$xlmr" --num_layers 4 --bi_model_name_or_path "$xlmr" --freeze_embeddings
      --num_train_epochs 1 --learning_rate 1e-4 --eval_strategy no) ;;
esac
for target in $targets; do
  train "c-stack-$target" run_str.py --track c --language "$target" "${settings[@]}" "$@"
done
report track-c
