#!/usr/bin/env bash
# A MiniLM cross-encoder on labels alone; taught by CROBI; and taught by the ensemble of CROBI and those first runs.
# TEACHER names a finished CROBI run.
source "$(dirname "$0")/settings.sh"

if [ -n "${TEACHER:-}" ]; then
  RUNS=("$TEACHER")
elif [ "$PROFILE" = paper ]; then
  pairs mrpc crobi 1 "$@"
else
  cross=distilbert/distilroberta-base
  pairs mrpc crobi+distilroberta 1 --num_train_epochs 3 --learning_rate 3e-5 --freeze_embeddings false "$@"
fi
crobi=${RUNS[0]}

cross=cross-encoder/ms-marco-MiniLM-L6-v2 settings=(--learning_rate 1e-4 --freeze_embeddings)
if [ "$PROFILE" = paper ]; then settings+=(--num_train_epochs 5); else settings+=(--num_train_epochs 2); fi
for seed in $seeds; do pairs mrpc cross+labels "$seed" "$@"; done
teachers=("${RUNS[@]}")
for seed in $seeds; do
  pairs mrpc cross+ensemble "$seed" --teacher "${teachers[@]}" --teacher_cache_dir "$OUT/cache" "$@"
done
for seed in $costly_seeds; do
  pairs mrpc cross+taught "$seed" --teacher "$crobi" --teacher_cache_dir "$OUT/cache" "$@"
done
report distillation --ensemble teachers "${teachers[@]}"
