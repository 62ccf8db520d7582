#!/usr/bin/env bash
# How well mining finds QQP's labelled duplicates.
source "$(dirname "$0")/settings.sh"

pairs qqp crobi 1 "$@"
measure mining-quality mining_quality.py "$OUT/qqp-crobi-seed1" "$retriever"
