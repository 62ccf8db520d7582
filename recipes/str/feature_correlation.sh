#!/usr/bin/env bash
# Figure 3 of the IITK paper: the correlations of the 42 features.
[ "${PROFILE:-}" != paper-cpu ] || LANGUAGES=${LANGUAGES:-amh eng hau}
source "$(dirname "$0")/settings.sh"

metric_mlp "$@"
step "$PYTHON" "$ROOT/recipes/feature_correlation.py" "$OUT/metric-mlp" "$OUT/reports/feature-correlation"
[ -z "${RECORD:-}" ] || step cp "$OUT/reports/feature-correlation/feature_correlation.csv" "$RECORD"
