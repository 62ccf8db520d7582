#!/usr/bin/env bash
# `pairlab label` beside SetFit, as whole jobs on one MiniLM for both: accuracy and time.
# SETFIT_PYTHON names the Python in which SetFit is installed, and DRAWS takes fewer than five draws.
source "$(dirname "$0")/settings.sh"

dtype=auto
cases="takeaway-16 sst2-16 banking77-5"
[ "$PROFILE" != smoke ] || { cases=sst2-16; export DRAWS=1; }
for case in ${TASKS:-$cases}; do
  if [ "$PROFILE" != smoke ]; then
    case $case in
      takeaway-* | eprstmt | tnews) encoder=(--model_name_or_path sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2) ;;
      *) encoder=(--model_name_or_path sentence-transformers/all-MiniLM-L6-v2) ;;
    esac
  fi
  measure against_setfit "$case" "$@"
done
