#!/usr/bin/env bash
# A cross-encoder's predictions beside sentence-transformers. It is trained first, to check int8's accuracy.
source "$(dirname "$0")/settings.sh"

for cross in "${encoders[@]}"; do
  pairs mrpc "cross+${cross##*/}" 1 --num_train_epochs 2 --learning_rate 5e-5 "$@"
  run=$OUT/mrpc-cross+${cross##*/}-seed1
  exported "$run" onnx --max_checked_rows 64
  exported "$run" int8 --int8
  if [ "$cross" = "$minilm" ]; then size=640; else size=256; fi
  race predict "$run" "$size" ${BACKEND:+--backend "$BACKEND"} ${BACKEND_PYTHON:+--backend_python "$BACKEND_PYTHON"}
done
