# shellcheck shell=bash
# What the few-shot recipes share. They read DATA_DIR, and use the default encoders in every profile but smoke.
source "$(dirname "$0")/../common.sh"

encoder=()
dtype=float32 # the same on every processor, which `auto` is not
[ "$PROFILE" != smoke ] || encoder=(--model_name_or_path "$OUT/smoke/tiny" --vector_cache_dir "$OUT/cache")

# measure SCRIPT CASE FLAG...: writes $OUT/SCRIPT-CASE.json. Delete that file to measure again.
measure() {
  local result=$OUT/$1-$2${DTYPE:+-$DTYPE}.json flags=("${encoder[@]}" --dtype "${DTYPE:-$dtype}")
  [ -f "$result" ] || step "$PYTHON" "$ROOT/recipes/fewshot/$1.py" "${DATA_DIR:-data}" "$2" "$result" "${flags[@]}" "${@:3}"
  if [ -n "${RECORD:-}" ]; then step cp "$result" "$RECORD/"; fi
}
