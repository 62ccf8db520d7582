#!/usr/bin/env bash
# The student of distillation.sh beside its CROBI teacher. Weights do not matter for speed, so each is trained for one step.
source "$(dirname "$0")/settings.sh"

one_step=(--max_steps 1 --max_eval_samples 64 --max_predict_samples 64)
[ "$PROFILE" != smoke ] || cross=${encoders[0]} bi=${encoders[0]}
teacher_encoder=$([ "$PROFILE" = small ] && echo distilbert/distilroberta-base || echo "$cross")
cross=$teacher_encoder pairs mrpc crobi+one-step 1 "${one_step[@]}" "$@"
[ "$PROFILE" != paper ] || cross=cross-encoder/ms-marco-MiniLM-L6-v2
pairs mrpc cross+one-step 1 "${one_step[@]}" "$@"
student=$OUT/mrpc-cross+one-step-seed1
exported "$student" int8 --int8
race student "$student" 384 --second_model "$OUT/mrpc-crobi+one-step-seed1"
