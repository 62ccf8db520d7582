#!/usr/bin/env bash
# Training beside sentence-transformers, and CROBI beside the paper's fixed padding.
source "$(dirname "$0")/settings.sh"

for encoder in "${encoders[@]}"; do
  if [ "$encoder" = "$minilm" ]; then size=128; else size=64; fi
  race cross "$encoder" $((2 * size))
  race crobi "$encoder" $((5 * size)) ${partner:+--second_model "$partner"}
  race weighted "$encoder" $((size / 2)) --second_model "$guide"
done
if [ "$PROFILE" = small ] && [ -z "${RANDOM_WEIGHTS:-}" ]; then
  variant=+MiniLM race crobi distilbert/distilroberta-base 192 --second_model "$minilm"
  # The cross-encoders of the CPU preset.
  race cross cross-encoder/nli-deberta-v3-small 96
  race cross cross-encoder/mmarco-mMiniLMv2-L12-H384-v1 128
  race cross google-bert/bert-base-chinese 48
fi
