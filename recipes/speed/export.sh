#!/usr/bin/env bash
# A run folder beside its ONNX exports: their speed, and the whole `predict` process. The weights do not matter.
source "$(dirname "$0")/settings.sh"

models=(cross-encoder/ms-marco-MiniLM-L6-v2 cross-encoder/nli-deberta-v3-small)
[ "$PROFILE" != smoke ] || models=("${encoders[0]}")
for cross in "${models[@]}"; do
  pairs mrpc "cross+${cross##*/}" 1 --max_steps 1 --max_eval_samples 32 --max_predict_samples 32 "$@"
  run=$OUT/mrpc-cross+${cross##*/}-seed1
  exported "$run" onnx
  exported "$run" int8 --int8
  race export "$run" 192
  measure startup "$run"
done
