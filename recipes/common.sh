# shellcheck shell=bash
# Sourced by every recipe. See recipes/README.md for the variables.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
GROUP=$(basename "$(cd "$(dirname "$0")" && pwd)")
PROFILE=${PROFILE:-paper}
OUT=${OUT:-out/$GROUP/$PROFILE}
if [ -z "${PYTHON:-}" ]; then
  if [ -x "$ROOT/.venv/bin/python" ]; then PYTHON=$ROOT/.venv/bin/python; else PYTHON=python3; fi
fi

case $PROFILE in
  paper) LAUNCH=("$PYTHON" -m accelerate.commands.launch ${ACCELERATE_CONFIG:+--config_file "$ACCELERATE_CONFIG"}) ;;
  small) LAUNCH=("$PYTHON") ;;
  *) echo "error: PROFILE must be paper or small, not '$PROFILE'." >&2; exit 2 ;;
esac

# train NAME SCRIPT FLAG...: one run in $OUT/NAME. A finished run is skipped, and a broken one resumes.
train() {
  local name=$1 script=$2
  shift 2
  local command=("${LAUNCH[@]}" "$ROOT/$script" --output_dir "$OUT/$name" ${DATA_DIR:+--data_dir "$DATA_DIR"} "$@")
  if [ -n "${DRY_RUN:-}" ]; then
    printf '%q ' "${command[@]}"
    echo
  elif [ -n "${RECORD:-}" ] && [ -f "$OUT/$name/run.json" ] && [ -f "$RECORD/$name.json" ]; then
    echo "$name is finished and recorded." >&2
  else
    echo "== $name"
    "${command[@]}"
    if [ -n "${RECORD:-}" ]; then "$PYTHON" "$ROOT/recipes/record_result.py" "$OUT/$name" "$RECORD/$name.json"; fi
  fi
}
