#!/usr/bin/env bash
# Training beside sentence-transformers, and CROBI beside the paper's fixed padding.
source "$(dirname "$0")/settings.sh"

for encoder in "${encoders[@]}"; do
  if [ "$encoder" = "$minilm" ]; then size=128; else size=64; fi
  race cross "$encoder" $((2 * size))
  race crobi "$encoder" $((5 * size)) ${partner:+--second_model "$partner"}
  race weighted "$encoder" $((size / 2)) --second_model "$guide"
done
if [ "$PROFILE" = small ] && [ -z "${RANDOM_WEIGHTS:-}" ]; then # the CROBI of crobi/mrpc.sh
  variant=+MiniLM race crobi distilbert/distilroberta-base 192 --second_model "$minilm"
fi
