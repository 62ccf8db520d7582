# shellcheck shell=bash
# What the recipes that put a trained model to work share.
source "$(dirname "$0")/../crobi/settings.sh"

retriever=sentence-transformers/all-MiniLM-L6-v2
[ "$PROFILE" != smoke ] || retriever=$OUT/smoke/tiny

# measure NAME SCRIPT ARGUMENT...: the script's last argument is the JSON file for its figures.
measure() {
  step "$PYTHON" "$ROOT/recipes/serve/$2" "${@:3}" "$OUT/$1.json"
  if [ -n "${RECORD:-}" ]; then step cp "$OUT/$1.json" "$RECORD/"; fi
}
