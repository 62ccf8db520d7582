#!/usr/bin/env bash
# All tables of one paper. Usage: recipes/reproduce.sh crobi|iitk|contrast [FLAG...]
# It prints its plan, runs the paper's recipes, and ends in one page with the paper's figures beside ours.
# PROFILE=paper (default, for GPUs), paper-cpu, small or smoke sets the size. DRY_RUN=1 stops after the plan.
# Repeat the command to resume. recipes/README.md has the other variables.
paper=${1:-}
case $paper in
  crobi) RECIPE_GROUP=crobi parts=(mrpc_systems ablation mrpc_ensemble errors qqp paws_systems significance) ;;
  iitk) RECIPE_GROUP=str parts=(simcse tsdae supervised_simcse feature_correlation) ;;
  contrast) RECIPE_GROUP=weighted parts=(tables ablation) ;;
  -h | --help) sed -n '2,5s/^# //p' "$0"; exit ;;
  *) echo "error: name a paper: recipes/reproduce.sh crobi|iitk|contrast [FLAG...]" >&2; exit 2 ;;
esac
shift
only_plan=${DRY_RUN:-}
unset DRY_RUN # the plan measures real steps, so it needs its data
source "$(dirname "$0")/common.sh"

if [[ $paper == contrast && -z ${DATA_DIR:-} ]]; then
  DATA_DIR=$OUT/data
  "$PYTHON" "$ROOT/recipes/weighted/get_data.py" "$DATA_DIR"
fi
export OUT PYTHON DATA_DIR

commands=$(mktemp)
trap 'rm -f "$commands"' EXIT
for part in "${parts[@]}"; do DRY_RUN=1 "$ROOT/recipes/$GROUP/$part.sh" "$@"; done >"$commands"
"$PYTHON" "$ROOT/recipes/plan.py" "$commands"
[ -z "$only_plan" ] || exit 0

for part in "${parts[@]}"; do tolerate "$part" "$ROOT/recipes/$GROUP/$part.sh" "$@"; done
[ -n "${NO_REPORT:-}" ] || "$PYTHON" "$ROOT/recipes/paper_page.py" "$paper" "$PROFILE" "$OUT/reports" "$OUT/$paper.md"
if [ ${#FAILED[@]} != 0 ]; then
  echo "error: these recipes failed, and the page lacks their figures: ${FAILED[*]}. Run this again to resume." >&2
  exit 1
fi
