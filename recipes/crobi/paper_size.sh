#!/usr/bin/env bash
# Does the paper's model fit this machine? A few MRPC steps; the run records its peak memory. Its scores mean nothing.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) settings=(--fp16 --max_steps 20) ;;
  paper-cpu | small | smoke) settings=(--max_steps 3) ;;
esac
train paper-size run_glue_pairs.py --model crobi --task_name mrpc --max_eval_samples 16 --max_predict_samples 16 \
  --model_name_or_path FacebookAI/roberta-large --bi_model_name_or_path google-bert/bert-base-uncased \
  "${settings[@]}" "$@"
