"""Decide whether two launches are the same run."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pairlab.runs.files import read_record
from pairlab.runs.released_defaults import released_defaults

Record = Mapping[str, Any]

# Prefixes of the flags that cannot change the result. Data is compared by its fingerprint, not by its path.
FREE_FLAGS = tuple(
    """
    output_dir resume_from keep_checkpoints checkpoint_minutes save_s save_total save_on_
    log disable_tqdm report_to run_name project trackio push_to_hub hub_ skip_memory
    per_device_eval eval_accumulation dataloader_num dataloader_p local_rank ddp_timeout
    activation_checkpointing gradient_checkpointing torch_empty_cache trust_remote_code guide_cache
    data_dir train_file validation_file test_file corpus_files intermediate_dir do_
    encoding sheet column_names check_data teacher_cache
    """.split()  # noqa: SIM905
)
# Another device, method or starting model is another run, even where no flag asked for it.
ALWAYS_COMPARED = ("use_cpu", "model", "objective", "preset", "model_name_or_path")


def _identity(record: Record) -> dict[str, Any]:
    """Collect what two launches must share to be one run, keyed by how a message names it."""
    identity = {}
    for name, value in record["arguments"].items():
        if not name.startswith(FREE_FLAGS):
            identity[f"--{name}"] = value
    identity["the splits"] = sorted(record["data"])
    for split, about in record["data"].items():
        identity[f"the {split} data"] = about["fingerprint"]
    identity["the number of processes"] = record["processes"]
    if record["parent"]:
        identity["--model_name_or_path"] = f"the run with hash {record['parent']['fingerprint'][:12]}"
    return identity


def parent_run(name: str | None) -> dict[str, str] | None:
    """Describe the run folder `name` by its path, and by a hash that changes when another run takes its place.

    Returns None if `name` is not a finished run.
    """
    record = read_record(name)
    if record is None:
        return None
    identity = json.dumps(_identity(record), sort_keys=True)
    return {"path": str(name), "fingerprint": hashlib.sha256(identity.encode()).hexdigest()[:32]}


def differences(stored: Record, launched: Record) -> list[str]:
    """List in words how a launch differs from a stored run. A flag that the stored run lacks is no difference."""
    before = _identity(stored)
    found = []
    for name, value in _identity(launched).items():
        if name not in before or before[name] == value:
            continue
        if name.endswith(" data"):
            found.append(f"{name} has changed")
        else:
            found.append(f"{name} was {before[name]} and is now {value}")
    return found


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
        if name in given or name in ALWAYS_COMPARED or name.startswith(FREE_FLAGS):
            continue
        if launched["arguments"].get(name, value) != value and _was_default(stored, name):
            kept[name] = value
    return kept
