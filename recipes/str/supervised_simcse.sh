#!/usr/bin/env bash
# The SimCSE that the IITK paper describes and did not submit: trained on MNLI's triplets, and scored on English.
source "$(dirname "$0")/settings.sh"

triplets=(--num_train_epochs 1)
[ "$PROFILE" != paper-cpu ] || triplets+=(--max_train_samples 20000)
encoder eng-supervised-simcse-encoder --objective simcse --task_name mnli --max_seq_length 32 \
  --model_name_or_path distilbert/distilroberta-base "${size[@]}" "${triplets[@]}" "$@"
score_by_cosine eng-supervised-simcse a eng --max_seq_length 32 "$@"
report supervised-simcse
