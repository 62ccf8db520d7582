#!/usr/bin/env bash
# Ten minutes of adds and queries to a served index: its memory over time, and the requests that fail.
source "$(dirname "$0")/settings.sh"

size=(--records "${ROWS:-5000}" --seconds "${DURATION:-600}")
[ "$PROFILE" != smoke ] || size=(--records 50 --seconds 3 --no_veto)
measure http-soak http_soak.py "${size[@]}" "$retriever" "${DATA_DIR:-}"
