#!/usr/bin/env bash
# Table 2 of the IITK paper: its Track A system, SimCSE for each language.
source "$(dirname "$0")/settings.sh"

for language in "${languages[@]}"; do cosine_after simcse a "$language" "$@"; done
report simcse
