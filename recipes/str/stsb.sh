#!/usr/bin/env bash
# The stack on STS-B. GLUE hides the test scores, so they need the STS Benchmark's sts-test file in DATA_DIR.
source "$(dirname "$0")/../common.sh"

minilm=sentence-transformers/all-MiniLM-L6-v2
case $PROFILE in
  paper) settings=(--fp16) ;;
  small | smoke) settings=(--siamese --model_name_or_path "$minilm" --bi_model_name_or_path "$minilm" --freeze_embeddings
    --num_train_epochs 1 --learning_rate 7e-5 --eval_strategy no) ;;
esac
for seed in ${SEEDS:-1}; do
  train "stsb-stack-seed$seed" run_str.py --task_name stsb --seed "$seed" "${settings[@]}" "$@"
done
report stsb
