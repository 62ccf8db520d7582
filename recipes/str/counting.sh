#!/usr/bin/env bash
# Peak memory of the bigram corpus. Every text file below CORPUS_DIR (or else DATA_DIR) is read as plain text.
source "$(dirname "$0")/../common.sh"

corpus=${CORPUS_DIR:-${DATA_DIR:-}} files=(corpus.txt)
if [ -n "$corpus" ] || [ -z "${DRY_RUN:-}" ]; then
  files=()
  if [ -d "$corpus" ]; then
    while IFS= read -r -d '' file; do files+=("$file"); done < <(
      find "$corpus" -name '*.[ct]sv' -print0 -o -name '*.txt' -print0 | sort -z
    )
  fi
  if [ ${#files[@]} = 0 ] && [ -z "${DRY_RUN:-}" ]; then
    echo "error: found no .txt, .csv or .tsv file. Name a folder of text in CORPUS_DIR." >&2
    exit 2
  fi
fi
train counting run_str.py --track a --language eng --model bigram --export_bigrams --corpus_files "${files[@]}" "$@"
