# shellcheck shell=bash
# What the recipes for the IITK paper's own methods share.
source "$(dirname "$0")/../common.sh"

case $PROFILE in
  paper)
    size=(--fp16) network=() regressor=(--max_seq_length 512)
    simcse=(--num_train_epochs 15) tsdae=(--num_train_epochs 20)
    ;;
  paper-cpu) # full depth and all rows; see also `cpu_epochs`
    size=() network=() regressor=(--num_train_epochs 2) simcse=() tsdae=()
    ;;
  small | smoke)
    LANGUAGES=${LANGUAGES:-amh eng hau}
    size=(--num_layers 2 --max_train_samples 600) network=(--max_seq_length 32)
    regressor=(--num_train_epochs 1 --learning_rate 1e-4 --max_seq_length 128)
    simcse=(--num_train_epochs 1 --freeze_embeddings --eval_strategy no) tsdae=("${simcse[@]}")
    ;;
esac
read -ra languages <<<"${LANGUAGES:-amh arq ary eng esp hau kin mar tel}"

# cpu_epochs OBJECTIVE LANGUAGE: the paper's epochs, or fewer where two cores would need many hours.
cpu_epochs() {
  case $1-$2 in
    simcse-*) echo 15 ;;
    tsdae-amh | tsdae-hau) echo 20 ;;
    tsdae-esp) echo 3 ;;
    tsdae-eng) echo 4 ;;
    tsdae-ary) echo 10 ;;
    tsdae-*) echo 5 ;;
  esac
}

# score NAME FLAG...: one run on all the languages, with Track A's data.
score() { train "$1" run_str.py --track a --language "${languages[@]}" "${@:2}"; }

metric_mlp() {
  score metric-mlp --model metric_mlp --model_name_or_path distilbert/distilroberta-base "${size[@]}" "${network[@]}" "$@"
}

# cosine_after OBJECTIVE TRACK LANGUAGE FLAG...: pre-train on a language's training texts, without their scores, and
# score its pairs by cosine.
cosine_after() {
  local name=$3-$1 flags scoring=() texts=(--dataset_name SemRel/SemRel2024 --dataset_config_name "$3")
  if [ -n "${DATA_DIR:-}" ]; then texts=(--train_file "$DATA_DIR/semrel/Track A/$3/$3_train.csv"); fi
  case $1 in
    simcse)
      flags=(--model_name_or_path distilbert/distilroberta-base --max_seq_length 32 "${simcse[@]}")
      scoring=(--max_seq_length 32) # as in training; a track would read 128
      ;;
    tsdae) flags=(--model_name_or_path google-bert/bert-base-uncased --max_seq_length 128 "${tsdae[@]}") ;;
  esac
  [ "$PROFILE" != paper-cpu ] || flags+=(--num_train_epochs "$(cpu_epochs "$1" "$3")")
  encoder "$name-encoder" --objective "$1" "${texts[@]}" "${size[@]}" "${flags[@]}" "${@:4}"
  score_by_cosine "$name" "$2" "$3" "${scoring[@]}" "${@:4}"
}

# score_by_cosine NAME TRACK LANGUAGE FLAG...: score a language's pairs with the encoder NAME-encoder.
score_by_cosine() {
  train "$1" run_str.py --track "$2" --language "$3" --model bi --frozen --model_name_or_path "$OUT/$1-encoder" \
    --do_eval --do_predict "${@:4}"
}

# cosine_before_tsdae LANGUAGE FLAG...: the control of TSDAE, whose first token is pooled in the same way.
cosine_before_tsdae() {
  train "$1-before-tsdae" run_str.py --track b --language "$1" --model bi --frozen --pooling cls \
    --model_name_or_path google-bert/bert-base-uncased --do_eval --do_predict "${@:2}"
}
