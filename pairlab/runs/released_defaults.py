"""What the runs of release 0.1 do not record: which flags were at their default, and which files are the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_OFF = """
    bf16 fp16 bf16_full_eval fp16_full_eval torch_compile use_liger_kernel use_cache auto_find_batch_size
    prediction_loss_only eval_on_start eval_use_gather_object batch_eval_metrics save_only_model ignore_data_skip
    restore_callback_states_from_checkpoint full_determinism dataloader_drop_last
"""
_UNSET = """
    lr_scheduler_kwargs optim_args optim_target_modules tf32 torch_compile_backend torch_compile_mode
    liger_kernel_config neftune_noise_alpha eval_steps data_seed parallelism_config dataloader_multiprocessing_context
    label_names ddp_find_unused_parameters ddp_bucket_cap_mb ddp_broadcast_buffers ddp_static_graph ddp_backend
    fsdp fsdp_config deepspeed siamese
"""
_SHARED: dict[str, Any] = {
    **dict.fromkeys(_OFF.split(), False),
    **dict.fromkeys(_UNSET.split()),
    "max_steps": -1,
    "lr_scheduler_type": "linear",
    "optim": "adamw_torch_fused",
    "weight_decay": 0.0,
    "adam_beta1": 0.9,
    "adam_beta2": 0.999,
    "adam_epsilon": 1e-8,
    "gradient_accumulation_steps": 1,
    "average_tokens_across_devices": True,
    "max_grad_norm": 1.0,
    "label_smoothing_factor": 0.0,
    "include_num_input_tokens_seen": "no",
    "eval_delay": 0,
    "eval_do_concat_batches": True,
    "include_for_metrics": [],
    "dataloader_in_order": True,
    "length_column_name": "length",
    "debug": [],
    "accelerator_config": {
        "split_batches": False,
        "dispatch_batches": None,
        "even_batches": True,
        "use_seedable_sampler": True,
        "non_blocking": False,
        "gradient_accumulation_kwargs": None,
    },
}
# A run that continued from a folder without --model had the schedule of its script's default method.
_CONTINUED: dict[str, dict[str, Any]] = {
    "crnn": {"learning_rate": 3e-5},
    "metric_mlp": {
        "learning_rate": 2e-5,
        "weight_decay": 0.01,
        "per_device_train_batch_size": 16,
        "num_train_epochs": 4.0,
    },
}


# The value that gives release 0.1's behaviour, for each newer flag whose default does not.
BEFORE_THE_FLAG = dict.fromkeys(
    ("group_reversed_pairs", "fold_case", "symmetric", "all_text_columns", "skip_doubtful_labels"), False
)

_CODE = """
    auto backbones base classifier convolution dropout encoders errors losses negatives similarities single_encoder
    scorer sentence_encoder terms unpadded words
    modeling_bi modeling_bigram modeling_contrastive modeling_crnn modeling_crobi modeling_encoder
    modeling_lexical modeling_lfcn modeling_metric_mlp modeling_ngd modeling_regressor modeling_stack modeling_tsdae
    processing_crobi processing_lead processing_terms processing_text
"""
_MODEL_FILES = """
    config.json model.safetensors processor_config.json tokenizer.json tokenizer_config.json modules.json
    sentence_bert_config.json config_sentence_transformers.json 1_Pooling/config.json
"""


def released_model_files(folder: Path) -> list[str]:
    """List the files in `folder` that release 0.1 saved as parts of a model."""
    names = [f"{module}.py" for module in _CODE.split()]
    for prefix in ("", "bi_tokenizer/", "encoder/"):
        names += [prefix + name for name in _MODEL_FILES.split()]
    return [name for name in names if (folder / name).is_file()]


def released_defaults(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults that the run in `record` had in release 0.1, as far as they can differ from today's."""
    defaults = dict(_SHARED)
    if record["parent"]:
        defaults |= _CONTINUED.get(record["method"], {})
    if "smart" in record["arguments"]:  # a run on pairs; as an intermediate task it had the final task's schedule
        defaults |= {"num_train_epochs": 10.0, "learning_rate": 2e-5, "warmup_steps": 0.06}
    return defaults
