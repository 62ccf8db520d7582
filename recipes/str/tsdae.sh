#!/usr/bin/env bash
# Table 3 of the IITK paper: its Track B system, TSDAE for each language, beside the encoder that it starts from.
source "$(dirname "$0")/settings.sh"

for language in ${LANGUAGES:-amh arq ary eng esp hau}; do
  cosine_after tsdae b "$language" "$@"
  cosine_before_tsdae "$language" "$@"
done
report tsdae
