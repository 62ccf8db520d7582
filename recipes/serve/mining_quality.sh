#!/usr/bin/env bash
# How well `pairlab mine` finds QQP's labelled duplicates: with a pair model, and by cosine.
source "$(dirname "$0")/settings.sh"

pairs qqp crobi 1 "$@"
measure mining-quality mining_quality.py "$OUT/qqp-crobi-seed1" "$retriever"
