#!/usr/bin/env bash
# Each method of the IITK paper, with Track A's data. SimCSE and TSDAE are trained for each language, without labels.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper)
    languages=${LANGUAGES:-amh arq ary eng esp hau kin mar tel} size=(--fp16)
    simcse=(--num_train_epochs 15) tsdae=(--num_train_epochs 20) regressor=(--max_seq_length 512) network=()
    ;;
  small)
    languages=${LANGUAGES:-amh eng hau} size=(--num_layers 2 --max_train_samples 600)
    simcse=(--num_train_epochs 1 --freeze_embeddings --eval_strategy no) tsdae=("${simcse[@]}")
    regressor=(--num_train_epochs 1 --learning_rate 1e-4 --max_seq_length 128) network=(--max_seq_length 32)
    ;;
esac
read -ra all <<<"$languages"
score() { train "$1" run_str.py --track a --language "${all[@]}" "${@:2}"; }

score tfidf --model lexical "$@"
for measure in jaccard dice; do
  score "$measure" --model lexical --measure "$measure" "$@"
  score "$measure-no-stop-words" --model lexical --measure "$measure" --drop_stop_words "$@"
done
score ngd --model ngd "$@"
score bigram --model bigram "$@"
score metric-mlp --model metric_mlp --model_name_or_path distilbert/distilroberta-base "${size[@]}" "${network[@]}" "$@"
score regressor --model regressor --extend_vocabulary "${size[@]}" "${regressor[@]}" "$@"

for language in $languages; do
  texts=(--dataset_name SemRel/SemRel2024 --dataset_config_name "$language")
  if [ -n "${DATA_DIR:-}" ]; then texts=(--train_file "$DATA_DIR/semrel/Track A/$language/${language}_train.csv"); fi
  train "$language-simcse-encoder" run_contrastive_pretrain.py --objective simcse --max_seq_length 32 \
    --model_name_or_path distilbert/distilroberta-base "${texts[@]}" "${size[@]}" "${simcse[@]}" "$@"
  train "$language-tsdae-encoder" run_contrastive_pretrain.py --objective tsdae \
    --model_name_or_path google-bert/bert-base-uncased "${texts[@]}" "${size[@]}" "${tsdae[@]}" "$@"
  for objective in simcse tsdae; do
    train "$language-$objective" run_str.py --track a --language "$language" --model bi --frozen \
      --model_name_or_path "$OUT/$language-$objective-encoder" --do_eval --do_predict "$@"
  done
done
