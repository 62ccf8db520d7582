#!/usr/bin/env bash
# CROBI as ONNX against PyTorch, on all of the MRPC test.
source "$(dirname "$0")/settings.sh"

use_minilms
pairs mrpc crobi+minilms 1 "$@"
measure onnx onnx_parity.py "$OUT/mrpc-crobi+minilms-seed1"
