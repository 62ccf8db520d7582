#!/usr/bin/env bash
# A cross-encoder's predictions beside sentence-transformers. It is trained first, to check int8's accuracy.
source "$(dirname "$0")/settings.sh"

cross=${encoders[0]}
[ "$PROFILE" != small ] || cross="" settings=(--preset cpu)
pairs mrpc cross 1 "$@"
run=$OUT/mrpc-cross-seed1
race predict "$run" 192 "${backends[@]}"
measure int8_accuracy "$run"
