#!/usr/bin/env bash
# Peak memory of predicting with a lexical model, as the file grows.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then sizes=${SIZES:-100}; else sizes=${SIZES:-10000 1000000}; fi
train stsb-lexical run_str.py --model lexical --task_name stsb "$@"
for size in $sizes; do measure "predict-memory-$size" predict_memory.py "$OUT/stsb-lexical" "$size"; done
