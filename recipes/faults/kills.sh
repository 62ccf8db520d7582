#!/usr/bin/env bash
# Kill tiny runs of every training script at seeded moments, start them again, and compare their weights.
source "$(dirname "$0")/../common.sh"

if [ "$PROFILE" = smoke ]; then kills=${KILLS:-7}; else kills=${KILLS:-30}; fi
[ -d "$OUT/smoke" ] || step "$PYTHON" "$ROOT/recipes/smoke_inputs.py" "$OUT/smoke"
step "$PYTHON" "$ROOT/recipes/faults/kills.py" "$OUT/smoke" "$kills" "$OUT/kills.json"
if [ -n "${RECORD:-}" ]; then step cp "$OUT/kills.json" "$RECORD/"; fi
