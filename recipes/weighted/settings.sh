# shellcheck shell=bash
# What the recipes of the weighted-contrast paper share.
source "$(dirname "$0")/../common.sh"

# settings TASK: sets the flags `backbone` (where a run starts), `shared`, `pretraining` and `finetuning`.
settings() {
  shared=(--task_name "$1")
  case $PROFILE in
    paper)
      backbone=() # BERT and GTE for the language of the task
      shared+=(--fp16 --max_seq_length 512 --per_device_train_batch_size 64 --learning_rate 1e-5 --num_train_epochs 100)
      pretraining=(--gradient_cache 32)
      finetuning=(--control false --early_stopping_patience 3)
      ;;
    paper-cpu)
      backbone=() # BERT for the language of the task
      local guide=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
      [ "$1" != sst2 ] || guide=sentence-transformers/paraphrase-mpnet-base-v2
      shared+=(--freeze_embeddings --max_seq_length 64 --per_device_train_batch_size 32 --learning_rate 3e-5)
      pretraining=(--guide_model_name_or_path "$guide" --threshold_quantile 0.5 --temperature 0.2
        --corpus_negatives 0.25 --hard_negatives 0.25 --num_train_epochs 1 --max_eval_samples 128)
      finetuning=(--control false --num_train_epochs 2)
      ;;
    small | smoke)
      local minilm=sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
      backbone=(--model_name_or_path "$minilm" --num_layers 4)
      shared+=(--freeze_embeddings --max_seq_length 64 --per_device_train_batch_size 32 --learning_rate 2e-4)
      pretraining=(--guide_model_name_or_path "$minilm" --threshold_quantile 0.5 --temperature 0.2
        --corpus_negatives 0.25 --hard_negatives 0.25 --num_train_epochs 1 --max_eval_samples 128)
      finetuning=(--control false --num_train_epochs 2)
      case $1 in
        food) # so few texts that two cores can afford the paper's encoder
          backbone=(--model_name_or_path google-bert/bert-base-chinese)
          shared+=(--learning_rate 5e-5)
          pretraining+=(--max_train_samples 320 --learning_rate 3e-5 --eval_strategy no)
          finetuning+=(--max_seq_length 128 --per_device_train_batch_size 16 --num_train_epochs 1 --eval_strategy no)
          ;;
        film) # hard, and skewed: fully balanced weights call too many reviews very_bad
          backbone=(--model_name_or_path "$minilm")
          shared+=(--learning_rate 7e-5)
          pretraining+=(--max_train_samples 640 --learning_rate 3e-5 --eval_strategy no)
          finetuning+=(--class_weights very_bad=3 poor=1.4 --num_train_epochs 1 --eval_strategy no)
          ;;
      esac
      ;;
  esac
}

# pretrain NAME FLAG... and classify NAME FLAG... use the settings of the last task.
pretrain() { encoder "$1" "${backbone[@]}" "${shared[@]}" "${pretraining[@]}" "${@:2}"; }
classify() { train "$1" run_classification.py "${shared[@]}" "${finetuning[@]}" "${@:2}"; }

full_method() {
  for task in ${TASKS:-takeaway food film}; do
    settings "$task"
    pretrain "$task-pretrain-full" "$@"
    for seed in ${SEEDS:-1}; do
      classify "$task-full-seed$seed" --model_name_or_path "$OUT/$task-pretrain-full" --seed "$seed" "$@"
    done
  done
}

baselines() {
  case $PROFILE in
    paper) tasks=${TASKS:-takeaway food film} crnn=() encoders=() ;;
    paper-cpu) tasks=${TASKS:-takeaway food film} crnn=(--num_train_epochs 3) encoders=() ;;
    small | smoke) tasks=${TASKS:-takeaway} crnn=(--num_train_epochs 3) encoders=(--num_train_epochs 1) ;;
  esac
  for task in $tasks; do
    settings "$task"
    for seed in ${SEEDS:-1}; do
      classify "$task-no-pretraining-seed$seed" "${backbone[@]}" --seed "$seed" "$@"
      classify "$task-crnn-seed$seed" --model crnn --learning_rate 2e-3 "${crnn[@]}" --seed "$seed" "$@"
      classify "$task-aeda-seed$seed" --aeda "${backbone[@]}" "${encoders[@]}" --seed "$seed" "$@"
      classify "$task-lfcn-seed$seed" --model lfcn "${backbone[@]}" "${encoders[@]}" --seed "$seed" "$@"
    done
  done
}
