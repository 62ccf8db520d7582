"""Decide whether two launches are the same run."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pairlab.runs.files import read_record, stored_arguments
from pairlab.runs.released_defaults import BEFORE_THE_FLAG, released_defaults

Record = Mapping[str, Any]

# The flags that cannot change the result. Data is compared by its fingerprint, not by its path.
FREE_FLAGS = tuple(
    """
    output_dir intermediate_dir guide_cache_dir teacher_cache_dir vector_cache_dir resume_from_checkpoint
    keep_checkpoints checkpoint_minutes save_steps save_strategy save_total_limit save_on_each_node
    log_level log_level_replica log_on_each_node logging_first_step logging_nan_inf_filter logging_steps
    logging_strategy disable_tqdm report_to run_name project skip_memory_metrics
    trackio_bucket_id trackio_space_id trackio_static_space_id
    push_to_hub hub_always_push hub_model_id hub_private_repo hub_revision hub_strategy hub_token
    per_device_eval_batch_size eval_accumulation_steps torch_empty_cache_steps local_rank ddp_timeout
    dataloader_num_workers dataloader_persistent_workers dataloader_pin_memory dataloader_prefetch_factor
    activation_checkpointing activation_checkpointing_kwargs gradient_checkpointing gradient_checkpointing_kwargs
    data_dir train_file validation_file test_file corpus_files encoding sheet column_names
    do_train do_eval do_predict check_data trust_remote_code tfidf_baseline
    """.split()  # noqa: SIM905
)
# Another device, method or starting model is another run, even where no flag asked for it.
ALWAYS_COMPARED = ("use_cpu", "model", "objective", "preset", "model_name_or_path")
# Free flags that decide when processes wait for each other, so that all must have the same.
PACING_FLAGS = (
    "save_strategy",
    "save_steps",
    "logging_strategy",
    "logging_steps",
    "logging_first_step",
    "per_device_eval_batch_size",
)


def _identity(record: Record) -> dict[str, Any]:
    """Collect what two launches must share to be one run, keyed by how a message names it."""
    identity = {}
    for name, value in record["arguments"].items():
        if name not in FREE_FLAGS:
            identity[f"--{name}"] = value
    identity["the splits"] = sorted(record["data"])
    for split, about in record["data"].items():
        identity[f"the {split} data"] = about["fingerprint"]
    identity["the number of processes"] = record["processes"]
    if record["parent"]:
        identity["--model_name_or_path"] = f"the run with hash {record['parent']['fingerprint'][:12]}"
    return identity


def common_to_processes(record: Record) -> dict[str, Any]:
    """Collect what all processes of one launch must agree on, keyed by how a message names it."""
    pacing = {f"--{name}": record["arguments"][name] for name in PACING_FLAGS}
    return _identity(record) | pacing | {"pairlab's code": record["versions"]["code"]}


def parent_run(name: str | None) -> dict[str, str] | None:
    """Describe the run folder `name` by its path, and by a hash that changes when another run takes its place.

    Returns None if `name` is not a finished run.
    """
    record = read_record(name)
    if record is None:
        return None
    identity = json.dumps(_identity(record), sort_keys=True)
    return {"path": str(name), "fingerprint": hashlib.sha256(identity.encode()).hexdigest()[:32]}


def _compared(record: Record, by_name: bool) -> dict[str, Any]:
    """Return the identity with what its hash leaves out. With `by_name`, the starting model counts by its name."""
    compared = _identity(record)
    arguments = record["arguments"]
    if arguments.get("use_cpu") and arguments.get("fast_path"):  # it ends the fast path, whose dropout masks differ
        compared["--activation_checkpointing"] = bool(arguments.get("activation_checkpointing"))
    if by_name:
        compared["--model_name_or_path"] = arguments.get("model_name_or_path")
    return compared


def differences(stored: Record, launched: Record, defaults: Mapping[str, Any] | None = None) -> list[str]:
    """List in words how a launch differs from a stored run.

    Args:
        stored: The record of the run.
        launched: The record of the launch.
        defaults: The flags' defaults. A given flag that the stored run is too old to have counts as changed unless it
            has this value. Any other flag that the stored run lacks is no difference.
    """
    by_name = not stored["parent"]  # release 0.1 did not know a run on the Hub as a run
    before = _compared(stored, by_name)
    for name, value in {**(defaults or {}), **BEFORE_THE_FLAG}.items():
        if name in (launched.get("given_flags") or ()):
            before.setdefault(f"--{name}", value)
    found = []
    for name, value in _compared(launched, by_name).items():
        if name not in before or before[name] == value:
            continue
        if name.endswith(" data"):
            found.append(f"{name} has changed")
        else:
            found.append(f"{name} was {before[name]} and is now {value}")
    return found


def older_behaviour(folder: str | None) -> dict[str, Any]:
    """Return the values of newer flags with which the run in `folder` began, before these flags existed."""
    stored = stored_arguments(folder)
    return {name: value for name, value in BEFORE_THE_FLAG.items() if stored and name not in stored}


def _was_default(stored: Record, name: str) -> bool:
    if stored.get("given_flags") is not None:
        return name not in stored["given_flags"]
    defaults = released_defaults(stored)
    return name in defaults and defaults[name] == stored["arguments"][name]


def changed_defaults(stored: Record, launched: Record) -> dict[str, Any]:
    """Return the stored values of the flags that neither launch gave, and whose default has changed in between.

    A run keeps the defaults that it began with, so that upgrading pairlab or transformers does not orphan it.
    """
    given = launched["given_flags"]
    if given is None:
        return {}
    kept = {}
    for name, value in stored["arguments"].items():
        if name in given or name in ALWAYS_COMPARED or name in FREE_FLAGS:
            continue
        if launched["arguments"].get(name, value) != value and _was_default(stored, name):
            kept[name] = value
    return kept
