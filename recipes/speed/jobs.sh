#!/usr/bin/env bash
# Every feature through every interface on a CPU, as whole jobs on a small and a large input.
source "$(dirname "$0")/settings.sh"

sizes=()
[ "$PROFILE" != smoke ] || sizes=(--rows 40 --training_rows 40 --tiny "$OUT/smoke/tiny")
step "$PYTHON" "$ROOT/recipes/speed/jobs.py" "$OUT/jobs.json" ${DATA_DIR:+--data_dir "$DATA_DIR"} "${sizes[@]}"
if [ -n "${RECORD:-}" ]; then step cp "$OUT/jobs.json" "$RECORD/"; fi
