# shellcheck shell=bash disable=SC2034
# What the speed recipes share. Each race's figures go to $OUT/NAME.json; delete that file to run it again.
source "$(dirname "$0")/../crobi/settings.sh"
use_minilms

minilm=sentence-transformers/all-MiniLM-L6-v2
case $PROFILE in
  paper) encoders=("$cross") partner=$bi guide=thenlper/gte-base rounds=5 ;;
  small) encoders=("$minilm" distilbert/distilroberta-base) partner="" guide=$minilm rounds=3 ;;
  smoke) encoders=("$OUT/smoke/tiny") partner="" guide=$OUT/smoke/tiny rounds=1 ;;
esac
if [ -n "${RANDOM_WEIGHTS:-}" ]; then
  [ -d "$OUT/random" ] || step "$PYTHON" "$ROOT/recipes/speed/stand_ins.py" "$OUT/random"
  encoders=("$OUT/random/random-large") partner=$OUT/random/random-base guide=$OUT/random/random-base
  DATA_DIR=${DATA_DIR:-$OUT/random/data}
fi

# The peer's further backends, from BACKENDS="onnx-int8 openvino openvino-int8" or so.
backends=(--backend_dir "$OUT/backends" ${BACKEND_PYTHON:+--backend_python "$BACKEND_PYTHON"})
for backend in ${BACKENDS:-${BACKEND:-}}; do backends+=(--backend "${backend/-/ }"); done

# race KIND MODEL ROWS FLAG...: ROWS are for two cores. A GPU gets sixteen times as many, or all there are.
race() {
  local result=$OUT/$1-${2##*/}${variant:-}.json rows=$3
  [ "$PROFILE" != paper ] || rows=$((16 * rows))
  [ -f "$result" ] || step "$PYTHON" "$ROOT/recipes/speed/race.py" "$1" "$2" "$result" --rows "${ROWS:-$rows}" \
    --rounds "${ROUNDS:-$rounds}" ${DATA_DIR:+--data_dir "$DATA_DIR"} ${BF16:+--bf16} "${@:4}"
  if [ -n "${RECORD:-}" ]; then step cp "$result" "$RECORD/"; fi
}

# measure SCRIPT RUN: writes $OUT/SCRIPT-RUN.json.
measure() {
  local result=$OUT/$1-${2##*/}.json
  [ -f "$result" ] || step "$PYTHON" "$ROOT/recipes/speed/$1.py" "$2" "${DATA_DIR:-}" "$result"
  if [ -n "${RECORD:-}" ]; then step cp "$result" "$RECORD/"; fi
}

# exported RUN KIND FLAG...: the run as ONNX, in RUN-KIND.
exported() {
  [ -d "$1-$2" ] || step "$PYTHON" "$ROOT/run_export.py" --model_name_or_path "$1" --output_dir "$1-$2" "${@:3}"
}
