#!/usr/bin/env bash
# The CPU preset with few scored pairs, cross-validated beside each of its members.
# Cross-validation on 100 pairs is noisy, so those runs are also scored on the test set.
source "$(dirname "$0")/../common.sh"

sizes="100 300 1000" languages="arq hau mar" encoders=()
[ "$PROFILE" != smoke ] || sizes=12 languages=hau encoders=(--bi_model_name_or_path tiny)
for language in ${LANGUAGES:-$languages}; do
  for size in ${SIZES:-$sizes}; do
    test=()
    [ "$size" -gt 100 ] || test=(--do_predict)
    train "few-$language-$size" run_str.py --preset cpu --track a --language "$language" --do_train --folds 5 \
      --max_train_samples "$size" --max_eval_samples 30 "${test[@]}" "${encoders[@]}" "$@"
  done
done
