#!/usr/bin/env bash
# Do intermediate tasks help on MRPC? MNLI is tried on encoders that have not seen NLI, and PAWS on the profile's own.
source "$(dirname "$0")/settings.sh"

for seed in $seeds; do
  pairs mrpc crobi "$seed" "$@"
  pairs mrpc crobi-after-paws "$seed" "$@"
done
plain=""
if [[ $PROFILE != paper* ]]; then cross=distilbert/distilroberta-base bi=$cross plain=+plain-encoders; fi
for seed in $seeds; do
  [ -z "$plain" ] || pairs mrpc "crobi$plain" "$seed" "$@"
  pairs mrpc "crobi-after-mnli$plain" "$seed" "$@"
done
report chain
