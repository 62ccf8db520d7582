#!/usr/bin/env bash
# Section 4.5: the grid over batch size and learning rate, with a run on each GPU. It never reads the test split.
source "$(dirname "$0")/settings.sh"

case $PROFILE in
  paper*) batches=16,32 rates=1e-5,2e-5,3e-5 ;;
  small) batches=16,32 rates=2.5e-5,5e-5 ;;
  smoke) batches=16 rates=2.5e-5,5e-5 cross=$OUT/smoke/tiny bi=$OUT/smoke/tiny ;;
esac
system_flags crobi
read -ra grid_seeds <<<"${SEEDS:-1}"
step "$PYTHON" "$ROOT/run_sweep.py" glue-pairs --task_name "${TASK:-mrpc}" --symmetric false --fold_case false ${DATA_DIR:+--data_dir "$DATA_DIR"} \
  --do_train --do_eval "${settings[@]}" "${flags[@]}" "$@" --seeds "${grid_seeds[@]}" \
  --grid "per_device_train_batch_size=$batches" "learning_rate=$rates" --output_dir "$OUT/grid-${TASK:-mrpc}"
