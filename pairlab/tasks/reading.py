"""Let the data decide how much of a text a model reads, and show what it will not see."""

import copy
import heapq
import logging
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from data_utils.checks import check_data, show_check
from data_utils.rows import Row
from modeling.architectures import UNLIMITED
from modeling.tokenization import set_case_folding, set_prompt
from pairlab.runs.files import read_record
from pairlab.runs.identity import older_behaviour
from pairlab.tasks.arguments import BackboneArguments
from pairlab.tasks.setup import Setup
from pairlab.training.tokens import USUAL_LIMIT, TokenCheck

logger = logging.getLogger(__name__)

WHOLE_ROWS = 0.99  # of the rows. Beyond the usual limit, a few outliers must not decide the memory that a run needs.
MEASURED_ROWS = 200  # those with the most characters, among which the one with the most tokens is sought
PLANNED_LENGTH = 256  # tokens a row, up to which the default batch sizes need no more memory than a GPU usually has


def token_check(
    args: BackboneArguments, name: str, length: int, joins_pairs: bool = False, restored: bool = False
) -> TokenCheck:
    """Make the token check for the encoder `name`, which reads `length` tokens unless the flags say otherwise."""
    check = TokenCheck.for_model(name, args.max_seq_length, length, joins_pairs, args.trust_remote_code, restored)
    set_case_folding(check.tokenizer, args.fold_case)
    set_prompt(check.tokenizer, args.prompt)
    return check


def main_token_check(setup: Setup, restored: bool = False) -> TokenCheck:
    """Make the token check for `--model_name_or_path`, as the method reads with it."""
    args, method = setup.model_args, setup.method
    length = method.max_length or USUAL_LIMIT
    return token_check(args, str(args.model_name_or_path), length, method.joins_pairs, restored)


def _needed_length(reader: TokenCheck, rows: Sequence[Row]) -> int:
    """Choose a length that is never below the usual limit, since batches are padded only to their longest row."""
    length = max(USUAL_LIMIT, reader.max_length)
    if length < reader.limit < UNLIMITED:
        lengths = reader.longest_inputs(rows, reader.limit)
        length = max(length, int(np.quantile(lengths, WHOLE_ROWS, method="higher")))
    return length


def _set_lengths(setup: Setup, given: Sequence[str]) -> None:
    rows = setup.data.texts()
    flags = setup.model_args
    length = max(_needed_length(reader, rows) for reader in setup.token_checks)
    if "max_seq_length" in given:
        length = flags.max_seq_length or length
    for reader in setup.token_checks:
        if reader.flag not in given:
            setattr(flags, reader.flag, length)
            reader.max_length = min(length, reader.limit)


def _limit_memory(setup: Setup, given: Sequence[str]) -> None:
    """Run a batch of long rows in parts, which leaves its gradient as it is."""
    if not {"per_device_train_batch_size", "gradient_accumulation_steps", "gradient_cache"}.isdisjoint(given):
        return
    reader, args = setup.token_checks[0], setup.training_args
    longest_rows = heapq.nlargest(MEASURED_ROWS, setup.train_rows, key=lambda row: sum(map(len, row["texts"])))
    longest = reader.longest_inputs(longest_rows, reader.max_length).max()
    planned = max(PLANNED_LENGTH, setup.method.max_length or 0)
    size = args.per_device_train_batch_size
    while size % 2 == 0 and size * longest > args.per_device_train_batch_size * planned:
        size //= 2
    if size == args.per_device_train_batch_size:
        return
    if "gradient_cache" not in setup.method.flags:
        args.gradient_accumulation_steps = args.per_device_train_batch_size // size
        args.per_device_train_batch_size = size
    elif not args.is_sharded:  # accumulation would take away negatives
        setup.model_args.gradient_cache = size  # type: ignore[attr-defined]
    logger.info(f"Rows have up to {longest} tokens, so each batch is run in parts of {size}.")


def follow_data(setup: Setup, new_model: bool, trains_encoder: bool) -> None:
    """Fill in the flags for length and memory, where the user gave none.

    A paper's task keeps the paper's lengths, a trained model that is only evaluated keeps its own, and a run that began
    before lengths followed the data keeps those that it began with.

    Args:
        setup: The run, with its token checks.
        new_model: False if a trained model is only run as it is.
        trains_encoder: True if a Trainer will change a pretrained encoder.
    """
    is_published_task = setup.data.task is not None and not setup.data_args.train_file
    is_stock_model = setup.method.model_class is None and read_record(setup.model_args.model_name_or_path) is None
    if is_published_task or not (new_model or is_stock_model) or not setup.token_checks:
        return
    if "fold_case" in older_behaviour(setup.training_args.output_dir):  # that flag is as old as this rule
        return
    given = setup.training_args.given_flags or ()
    _set_lengths(setup, given)
    if trains_encoder:
        _limit_memory(setup, given)


def inspect_data(setup: Setup) -> None:
    """Check the data, show the findings, and warn of text that the model will not see."""
    splits, names, checks = setup.data.splits, setup.data.label_names, setup.token_checks
    reports = [check_data(splits, names, check) for check in checks]
    if reports:
        setup.data_check = copy.deepcopy(reports[0])
        for part, findings in setup.data_check.items():
            findings["truncated"] = max((report[part]["truncated"] for report in reports), key=itemgetter("count"))
    else:
        setup.data_check = check_data(splits, names, None)
    show_check(setup.data_check, alone=setup.training_args.check_data)

    language = next(iter(splits.values()))[0].get("language")
    can_extend = "extend_vocabulary" in setup.method.flags and bool(setup.train_rows)
    for check, report in zip(checks, reports, strict=True):
        wanted = getattr(setup.model_args, check.flag)
        if check.flag in (setup.training_args.given_flags or ()) and wanted > check.limit:
            logger.warning(
                f"{check.name} takes at most {check.limit} tokens, so texts are cut there and not at {wanted}."
            )
        check.warn(report, language, can_extend and check.name == setup.model_args.model_name_or_path)
