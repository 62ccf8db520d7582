#!/usr/bin/env bash
# A MiniLM cross-encoder taught by CROBI, beside itself on labels alone for as many epochs. TEACHER names a finished run.
source "$(dirname "$0")/settings.sh"

teacher=${TEACHER:-}
if [ -z "$teacher" ]; then
  system=crobi flags=()
  if [ "$PROFILE" != paper ]; then
    system=crobi+distilroberta cross=distilbert/distilroberta-base
    flags=(--num_train_epochs 3 --learning_rate 3e-5 --freeze_embeddings false)
  fi
  pairs mrpc "$system" 1 "${flags[@]}" "$@"
  teacher=$OUT/mrpc-$system-seed1 RUNS=()
fi

cross=cross-encoder/ms-marco-MiniLM-L6-v2 settings=(--learning_rate 1e-4 --freeze_embeddings)
if [ "$PROFILE" = paper ]; then settings+=(--num_train_epochs 5); else settings+=(--num_train_epochs 2); fi
for seed in $costly_seeds; do
  pairs mrpc cross+taught "$seed" --teacher "$teacher" --teacher_cache_dir "$OUT/cache" "$@"
  pairs mrpc cross+labels "$seed" "$@"
done
student=${RUNS[0]}
exported "$student" int8 --int8
race student "$student" 384 --second_model "$teacher"
report distillation
