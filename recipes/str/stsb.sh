#!/usr/bin/env bash
# The stack on STS-B. GLUE hides the test scores, so they need the STS Benchmark's sts-test file in DATA_DIR.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper) settings=(--fp16) ;;
  paper-cpu | small) settings=(--preset cpu) ;;
  smoke) settings=(--preset cpu --bi_model_name_or_path tiny) ;;
esac
for seed in ${SEEDS:-1}; do
  train "stsb-stack-seed$seed" run_str.py --task_name stsb --seed "$seed" "${settings[@]}" "$@"
done
report stsb
