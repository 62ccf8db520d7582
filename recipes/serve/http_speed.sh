#!/usr/bin/env bash
# Embedding over HTTP with 1 and 32 clients, beside the Infinity in the virtual environment INFINITY, if that is set.
source "$(dirname "$0")/settings.sh"

size=(--requests "${ROWS:-200}" --rounds "${ROUNDS:-3}")
[ "$PROFILE" != smoke ] || size=(--requests 5 --rounds 1)
exported=$OUT/${retriever##*/}-onnx
[ -d "$exported" ] || step "$PYTHON" "$ROOT/run_export.py" --model_name_or_path "$retriever" --output_dir "$exported"
measure http-speed http_speed.py ${INFINITY:+--infinity "$INFINITY"} "${size[@]}" "$retriever" "$exported" "${DATA_DIR:-}"
