#!/usr/bin/env bash
# The stack in Track A: one model for all nine languages. `small` is the CPU preset, which tunes no encoder. The paper
# profiles have LaBSE three times: frozen, tuned by cosine, and tuned as a cross-encoder.
source "$(dirname "$0")/../common.sh"

labse=sentence-transformers/LaBSE
case $PROFILE in
  paper) tuning=(--fp16) ;;
  paper-cpu) tuning=(--freeze_embeddings --num_train_epochs 1 --learning_rate 4e-5) ;;
  small) settings=(--preset cpu) ;;
  smoke) settings=(--preset cpu --bi_model_name_or_path "$labse" --second_model_name_or_path "$labse") ;;
esac
for seed in ${SEEDS:-1}; do
  if [[ $PROFILE == paper* ]]; then
    train "a-bi-seed$seed" run_str.py --track a --seed "$seed" --model bi --model_name_or_path "$labse" "${tuning[@]}" "$@"
    settings=(--model stack --model_name_or_path "$labse" "${tuning[@]}")
    settings+=(--bi_model_name_or_path "$labse" --second_model_name_or_path "$OUT/a-bi-seed$seed")
  fi
  train "a-stack-seed$seed" run_str.py --track a --seed "$seed" "${settings[@]}" "$@"
done
report track-a
