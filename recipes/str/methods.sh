#!/usr/bin/env bash
# The methods that the IITK paper describes and did not submit, with Track A's data.
[ "${PROFILE:-}" != paper-cpu ] || LANGUAGES=${LANGUAGES:-amh eng hau}
source "$(dirname "$0")/settings.sh"

score tfidf --model lexical "$@"
for measure in jaccard dice; do
  score "$measure" --model lexical --measure "$measure" "$@"
  score "$measure-no-stop-words" --model lexical --measure "$measure" --drop_stop_words "$@"
done
score ngd --model ngd "$@"
score bigram --model bigram "$@"
metric_mlp "$@"
score regressor --model regressor --model_name_or_path google-bert/bert-base-multilingual-cased --extend_vocabulary \
  "${size[@]}" "${regressor[@]}" "$@"
if [[ $PROFILE == paper* ]]; then
  score regressor-own-vocabulary --model regressor "${size[@]}" "${regressor[@]}" "$@"
else # two layers of mBERT cannot show what the regressor is worth
  train eng-regressor run_str.py --track a --language eng --model regressor --max_train_samples 1500 \
    --model_name_or_path cross-encoder/ms-marco-MiniLM-L6-v2 "${regressor[@]}" --freeze_embeddings "$@"
fi
report methods --baseline tfidf
