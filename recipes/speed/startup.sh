#!/usr/bin/env bash
# The whole `predict` process with a small model, whose time is mostly imports. Its weights do not matter.
source "$(dirname "$0")/settings.sh"

[ "$PROFILE" != smoke ] || cross=${encoders[0]}
pairs mrpc cross+one-step 1 --max_steps 1 --max_eval_samples 64 --max_predict_samples 64 "$@"
run=$OUT/mrpc-cross+one-step-seed1
exported "$run" onnx
exported "$run" int8 --int8
measure startup "$run"
