#!/usr/bin/env bash
# How well `pairlab mine` finds QQP's labelled duplicates: with a pair model, by cosine, and with its defaults.
source "$(dirname "$0")/settings.sh"

if [ "$PROFILE" = smoke ]; then vetoed=0; else vetoed=2000; fi
pairs qqp crobi 1 "$@"
measure mining-quality mining_quality.py "$OUT/qqp-crobi-seed1" "$retriever" "$vetoed"
