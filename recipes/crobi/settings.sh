# shellcheck shell=bash
# What the recipes of the Sentence-CROBI paper share. Runs have one name in all of them, so each is made once.
source "$(dirname "$0")/../common.sh"

# `cross` and `bi` are the encoders; empty ones are left to the preset. `stage` holds the flags of intermediate tasks.
cross=FacebookAI/roberta-large bi=google-bert/bert-base-uncased
albert=albert/albert-xxlarge-v2 modernbert=answerdotai/ModernBERT-large
case $PROFILE in
  paper)
    settings=(--fp16) stage=(--intermediate_epochs 3)
    seeds=${SEEDS:-1 2 3 4 5} costly_seeds=$seeds
    systems=${SYSTEMS:-crobi cross-smart deberta albert ernie${STRUCTBERT:+ structbert}${MT_DNN:+ mt-dnn-smart}}
    ;;
  paper-cpu)
    settings=(--num_train_epochs 3) stage=(--intermediate_epochs 1)
    seeds=${SEEDS:-1} costly_seeds=$seeds
    systems=${SYSTEMS:-crobi}
    ;;
  small | smoke)
    [ "$PROFILE" = smoke ] || cross="" bi=""
    albert=albert/albert-base-v2 modernbert=answerdotai/ModernBERT-base
    settings=(--preset cpu) stage=(--intermediate_epochs 1)
    [ "$PROFILE" = small ] || settings+=(--num_train_epochs 1)
    seeds=${SEEDS:-1 2 3} costly_seeds=${SEEDS:-1}
    systems=${SYSTEMS:-crobi albert modernbert}
    ;;
esac

# use_minilms: recipes that measure speed and serving take two MiniLMs and one epoch, except in the paper profile.
use_minilms() {
  [ "$PROFILE" != paper ] || return 0
  cross=cross-encoder/ms-marco-MiniLM-L6-v2 bi=sentence-transformers/all-MiniLM-L6-v2
  settings=(--num_train_epochs 1 --learning_rate 1e-4 --freeze_embeddings)
}

if [ -n "${MINILMS:-}" ]; then use_minilms; fi

# system_flags SYSTEM: sets `flags`. What follows a + in SYSTEM only names the run.
system_flags() {
  local system=${1%%+*}
  case ${system%-smart} in
    crobi | crobi-after-*)
      flags=(--model crobi ${cross:+--model_name_or_path "$cross"} ${bi:+--bi_model_name_or_path "$bi"})
      ;;
    cross) flags=(--model cross ${cross:+--model_name_or_path "$cross"}) ;;
    bi) flags=(--model bi ${bi:+--model_name_or_path "$bi"}) ;;
    albert) flags=(--model cross --model_name_or_path "$albert" --learning_rate 1e-5) ;;
    # This architecture overflows in half precision.
    deberta) flags=(--model cross --model_name_or_path microsoft/deberta-large --learning_rate 1e-5 --fp16 false) ;;
    ernie) flags=(--model cross --model_name_or_path nghuyong/ernie-2.0-large-en) ;;
    funnel) flags=(--model cross --model_name_or_path funnel-transformer/xlarge-base --learning_rate 1e-5) ;;
    modernbert) flags=(--model cross --model_name_or_path "$modernbert") ;;
    bort) flags=(--model cross --model_name_or_path amazon/bort) ;;
    structbert) flags=(--model cross --model_name_or_path "${STRUCTBERT:?name a StructBERT folder}") ;;
    mt-dnn) flags=(--model cross --model_name_or_path "${MT_DNN:?name an MT-DNN folder}") ;;
    *) echo "error: unknown system '$system'. See recipes/README.md." >&2; exit 2 ;;
  esac
  case $system in
    *-smart) flags+=(--smart) ;;
    *-after-*) flags+=(--intermediate_tasks "${system#*-after-}" "${stage[@]}") ;;
  esac
}

# pairs TASK SYSTEM SEED FLAG...: one run, named TASK-SYSTEM-seedSEED.
pairs() {
  system_flags "$2"
  train "$1-$2-seed$3" run_glue_pairs.py --task_name "$1" --seed "$3" "${settings[@]}" "${flags[@]}" "${@:4}"
}

# compare TASK FLAG...: each of the systems. With small models, only CROBI on MRPC has several seeds.
compare() {
  local system seed
  for system in $systems; do
    for seed in $([[ $1-$system == mrpc-crobi ]] && echo "$seeds" || echo "$costly_seeds"); do
      tolerate "$system-seed$seed" pairs "$1" "$system" "$seed" "${@:2}"
    done
  done
}

# bagging FLAG...: the MRPC runs of the paper's ensemble.
bagging() {
  local seed
  for seed in $seeds; do pairs mrpc crobi "$seed" "$@"; done
  for seed in $costly_seeds; do
    pairs mrpc crobi-after-mnli "$seed" "$@"
    pairs mrpc crobi-after-paws "$seed" "$@"
  done
}

# from_mnli_checkpoint SEED FLAG...: roberta-large-mnli, tuned on all of MNLI, stands in for the paper's MNLI stage.
from_mnli_checkpoint() {
  cross=FacebookAI/roberta-large-mnli pairs mrpc crobi+large-mnli "$@"
}
