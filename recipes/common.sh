# shellcheck shell=bash
# Sourced by every recipe. See recipes/README.md for the variables.
set -eo pipefail
if ((BASH_VERSINFO[0] >= 5)); then set -u; fi # older ones, such as macOS's, take an empty array for an unset one

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
GROUP=${RECIPE_GROUP:-$(basename "$(cd "$(dirname "$0")" && pwd)")}
PROFILE=${PROFILE:-paper}
OUT=${OUT:-out/$GROUP/$PROFILE}
if [ -z "${PYTHON:-}" ]; then
  if [ -x "$ROOT/.venv/bin/python" ]; then PYTHON=$ROOT/.venv/bin/python; else PYTHON=python3; fi
fi
export PYTHONPATH=$ROOT${PYTHONPATH:+:$PYTHONPATH}
[ -z "${RECORD:-}" ] || [ -n "${DRY_RUN:-}" ] || mkdir -p "$RECORD"
RUNS=() # the folders that the next report covers
FAILED=()

# step COMMAND...: runs it, or prints it in a dry run.
step() {
  if [ -n "${DRY_RUN:-}" ]; then
    printf '%q ' "$@"
    echo
  else
    "$@"
  fi
}

LAUNCH=("$PYTHON")
case $PROFILE in
  paper) LAUNCH+=(-m accelerate.commands.launch ${ACCELERATE_CONFIG:+--config_file "$ACCELERATE_CONFIG"}) ;;
  small) ;;
  paper-cpu)
    if [[ ! $GROUP =~ ^(crobi|str|weighted)$ ]]; then
      echo "error: only the crobi, str and weighted recipes have PROFILE=paper-cpu." >&2
      exit 2
    fi
    ;;
  smoke)
    DATA_DIR=${DATA_DIR:-$OUT/smoke/data}
    [ -d "$OUT/smoke" ] || step "$PYTHON" "$ROOT/recipes/smoke_inputs.py" "$OUT/smoke"
    ;;
  *) echo "error: PROFILE must be paper, paper-cpu, small or smoke, not '$PROFILE'." >&2; exit 2 ;;
esac

# train NAME SCRIPT FLAG...: one run in $OUT/NAME. The script skips it if it is finished, resumes it if it is broken,
# and refuses it if its flags or data have changed.
train() {
  local name=$1 word previous=""
  local command=("${LAUNCH[@]}" "$ROOT/$2" --output_dir "$OUT/$1" ${DATA_DIR:+--data_dir "$DATA_DIR"})
  # The papers read each text as it is written, and each pair in its given order. A later flag overrides these.
  command+=(--fold_case false)
  case $2 in run_glue_pairs.py | run_str.py) command+=(--symmetric false) ;; esac
  for word in "${@:3}"; do
    # smoke takes the settings of small, with a tiny encoder for each pretrained one.
    if [[ $PROFILE == smoke && $previous == --*model_name_or_path && $word != "$OUT"/* ]]; then
      word=$OUT/smoke/tiny
    fi
    command+=("$word")
    previous=$word
  done
  [ -n "${DRY_RUN:-}" ] || echo "== $name" >&2
  step "${command[@]}" || return
  RUNS+=("$OUT/$name")
  [ -z "${DRY_RUN:-}" ] || return 0
  [ -n "${KEEP_STAGES:-}" ] || rm -f "$OUT/$name"/stages/*/model*.safetensors
  if [ -n "${RECORD:-}" ]; then "$PYTHON" "$ROOT/recipes/record_result.py" "$OUT/$name" "$RECORD/$name.json"; fi
}

# tolerate NAME COMMAND...: if the command fails, the recipe goes on, and fails after its report. A signal stops it.
tolerate() {
  local status=0
  "${@:2}" || status=$?
  case $status in
    0) ;;
    130 | 143) exit "$status" ;;
    *) FAILED+=("$1") ;;
  esac
}

# encoder NAME FLAG...: a pre-training run, which has no predictions to report.
encoder() {
  train "$1" run_contrastive_pretrain.py "${@:2}"
  unset 'RUNS[${#RUNS[@]}-1]'
}

# report NAME FLAG...: the report on all runs since the last one, in $OUT/reports/NAME.
report() {
  if [ -z "${NO_REPORT:-}" ] && [ ${#RUNS[@]} != 0 ]; then
    step "$PYTHON" "$ROOT/run_report.py" "${RUNS[@]}" --output_dir "$OUT/reports/$1" "${@:2}"
    if [ -n "${RECORD:-}" ]; then
      step "$PYTHON" "$ROOT/recipes/record_result.py" "$OUT/reports/$1" "$RECORD/$1.report.json"
    fi
  fi
  RUNS=()
  if [ ${#FAILED[@]} != 0 ]; then
    echo "error: these runs failed, and are not in the report: ${FAILED[*]}" >&2
    exit 1
  fi
}
