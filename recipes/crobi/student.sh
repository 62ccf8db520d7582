#!/usr/bin/env bash
# The profile's cross-encoder distilled from the finished MRPC runs that TEACHERS names, or else from its own CROBI.
# The student reads four times as many pairs in an epoch, so the control has four times the epochs, and as many steps.
source "$(dirname "$0")/settings.sh"

if [ -n "${TEACHERS:-}" ]; then
  read -ra teachers <<<"$TEACHERS"
else
  pairs mrpc crobi 1 "$@"
  teachers=("${RUNS[@]}")
fi
for seed in $seeds; do
  pairs mrpc cross+control "$seed" --num_train_epochs 8 "$@"
  pairs mrpc cross+student "$seed" --num_train_epochs 2 --altered_copies 3 --load_best_model_at_end false \
    --teacher "${teachers[@]}" --teacher_cache_dir "$OUT/cache" "$@"
done
report student
