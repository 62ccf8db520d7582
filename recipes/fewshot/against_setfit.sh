#!/usr/bin/env bash
# --model fewshot beside SetFit, if that is installed: accuracy and time, on one MiniLM for both.
source "$(dirname "$0")/settings.sh"

cases="takeaway-16 sst2-16 banking77-5"
[ "$PROFILE" != smoke ] || cases=sst2-16
for case in ${TASKS:-$cases}; do
  if [ "$PROFILE" != smoke ]; then
    case $case in
      takeaway-* | eprstmt | tnews) encoder=(--model_name_or_path sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2) ;;
      *) encoder=(--model_name_or_path sentence-transformers/all-MiniLM-L6-v2) ;;
    esac
  fi
  measure against_setfit "$case" "$@"
done
