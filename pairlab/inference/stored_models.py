"""Find out what a stored model is made of and what it reads, and load it. Only a PyTorch model imports torch."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from data_utils.formats.tables import Table
from data_utils.inputs import InputArguments, InputRows
from data_utils.text_columns import header_like
from pairlab.errors import UsageError
from pairlab.evaluation.runs import ENSEMBLE
from pairlab.inference.errors import InferenceError, checkpoint_error
from pairlab.inference.exported import Exported, is_exported, is_exported_encoder, read_config
from pairlab.inference.members import Member, Source
from pairlab.runs.checksums import verify_model
from pairlab.runs.files import FORMAT_VERSION, RUN_FILE, read_json, read_record, run_folder
from pairlab.runtime import tune_command_process

logger = logging.getLogger(__name__)


class ModelInput(NamedTuple):
    """What a model reads from a table. The fields are the arguments of `InputArguments.open`."""

    texts: int | None
    like: Table | None = None
    every: bool = True

    def open(self, source: InputArguments) -> tuple[Table, InputRows]:
        return source.open(self.texts, self.like, self.every)


def model_names(name: str, enclosing: tuple[Path, ...] = ()) -> list[str]:
    """Resolve a name to the models behind it: itself, or the members if it is an ensemble's folder."""
    folder = run_folder(name)
    if not folder.is_dir():
        return [name]
    if not (folder / RUN_FILE).is_file():
        return [str(folder)]
    try:
        record = read_json(folder / RUN_FILE)
    except (OSError, UsageError) as error:
        raise checkpoint_error(str(error)) from error
    if record.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InferenceError(f"{name} has format_version {record['format_version']}. Upgrade pairlab.")
    if record.get("method") != ENSEMBLE:
        return [str(folder)]

    names = []
    for member in record["members"]:
        path = (folder / member["path"]).resolve()
        if not path.is_dir() or path in enclosing:
            raise InferenceError(
                f"The ensemble {name} needs its member {path}. Put it there, or name the runs themselves."
            )
        names += model_names(str(path), (*enclosing, folder.resolve()))
    return names


def _named_columns(name: str) -> list[str]:
    """Return the --text_columns of a run whose config does not have them. Labelling recorded them as `a + b`."""
    record = read_record(name) or {}
    columns = record.get("arguments", {}).get("text_columns") or []
    return columns[0].split(" + ") if columns and record["task"] == "label" else columns


def model_input(names: Sequence[str], trust_remote_code: bool) -> ModelInput:
    """Say how many texts these models read at a time, and from which columns the first was trained."""
    name = model_names(names[0])[0]
    config: Any
    if is_exported(name):
        config = read_config(name)
        encoder_only = is_exported_encoder(name)
    else:
        from modeling.backbones import load_config
        from pairlab.inference.checkpoint import is_encoder

        config = load_config(name, trust_remote_code)
        encoder_only = is_encoder(name, config)
    if encoder_only:
        return ModelInput(2)

    texts = getattr(config, "texts_per_example", None)
    if columns := getattr(config, "text_columns", None) or _named_columns(name):
        return ModelInput(texts, header_like(f"the model {name}", columns, getattr(config, "unread_columns", ())))
    return ModelInput(texts, every=texts is None)  # a run that does not know its columns was trained on one


def load_member(source: Source) -> Member:
    """Load one model, for onnxruntime or for PyTorch."""
    try:
        verify_model(Path(source.name))
    except UsageError as error:  # callers catch this class for any model that cannot be loaded
        raise checkpoint_error(str(error)) from error
    member: Member
    if is_exported(source.name):
        if source.dtype != "auto":
            logger.warning(f"--dtype has no effect on {source.name}: an ONNX folder runs as it was exported.")
        member = Exported(source.name, source.device, source.trust_remote_code)
    else:
        from pairlab.inference.checkpoint import Checkpoint

        if source.fast_path:
            tune_command_process()
        member = Checkpoint(source.name, source.device, source.trust_remote_code, not source.fast_path, source.dtype)
    member.use_prompt(source.prompt)
    member.source = source
    return member
