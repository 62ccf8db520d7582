#!/usr/bin/env bash
# Sentence vectors beside sentence-transformers, with the English encoders of mining and of labelling.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then
  race embed "$OUT/smoke/tiny" 32
else
  race embed "$minilm" 400 "${backends[@]}"
  race embed sentence-transformers/paraphrase-mpnet-base-v2 160 "${backends[@]}"
fi
