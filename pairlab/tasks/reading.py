"""Let the data decide how much of a text a model reads: one rule for all training jobs."""

import heapq
import logging
from collections.abc import Sequence

import numpy as np

from data_utils.rows import Row
from modeling.architectures import UNLIMITED
from pairlab.runs.files import read_record
from pairlab.runs.identity import older_behaviour
from pairlab.tasks.job import Job
from pairlab.training.tokens import USUAL_LIMIT, TokenCheck

logger = logging.getLogger(__name__)

WHOLE_ROWS = 0.99  # of the rows. Beyond the usual limit, a few outliers must not decide the memory that a run needs.
MEASURED_ROWS = 200  # those with the most characters, among which the one with the most tokens is sought
PLANNED_LENGTH = 256  # tokens a row, up to which the default batch sizes need no more memory than a GPU usually has


def choose_case_folding(job: Job) -> None:
    """Turn `--fold_case` on for a new model, unless it is set."""
    if job.makes_new_model and job.model_args.fold_case is None:
        job.model_args.fold_case = True


def _needed_length(reader: TokenCheck, rows: Sequence[Row]) -> int:
    """Choose a length that is never below the usual limit, since batches are padded only to their longest row."""
    length = max(USUAL_LIMIT, reader.max_length)
    if length < reader.limit < UNLIMITED:
        lengths = reader.longest_inputs(rows, reader.limit)
        length = max(length, int(np.quantile(lengths, WHOLE_ROWS, method="higher")))
    return length


def _set_lengths(job: Job, given: Sequence[str]) -> None:
    rows = job.data.texts()
    flags = job.model_args
    length = max(_needed_length(reader, rows) for reader in job.readers)
    if "max_seq_length" in given:
        length = flags.max_seq_length
    for reader in job.readers:
        if reader.flag not in given:
            setattr(flags, reader.flag, length)
            reader.max_length = min(length, reader.limit)


def _limit_memory(job: Job, given: Sequence[str]) -> None:
    """Run a batch of long rows in parts, which leaves its gradient as it is."""
    if not {"per_device_train_batch_size", "gradient_accumulation_steps", "gradient_cache"}.isdisjoint(given):
        return
    reader, args = job.readers[0], job.args
    longest_rows = heapq.nlargest(MEASURED_ROWS, job.train_rows, key=lambda row: sum(map(len, row["texts"])))
    longest = reader.longest_inputs(longest_rows, reader.max_length).max()
    planned = max(PLANNED_LENGTH, job.method.max_length or 0)
    size = args.per_device_train_batch_size
    while size % 2 == 0 and size * longest > args.per_device_train_batch_size * planned:
        size //= 2
    if size == args.per_device_train_batch_size:
        return
    if "gradient_cache" not in job.method.flags:
        args.gradient_accumulation_steps = args.per_device_train_batch_size // size
        args.per_device_train_batch_size = size
    elif not args.is_sharded:  # accumulation would take away negatives
        job.model_args.gradient_cache = size
    logger.info(f"Rows have up to {longest} tokens, so each batch is run in parts of {size}.")


def follow_data(job: Job) -> None:
    """Fill in the job's flags for case, length and memory, where the user gave none.

    A paper's task keeps the paper's lengths, a trained model that is only evaluated keeps its own, and a run that began
    before lengths followed the data keeps those that it began with.
    """
    choose_case_folding(job)
    is_stock_model = job.method.model_type is None and read_record(job.starting_model()) is None
    if job.is_published_task or not (job.makes_new_model or is_stock_model) or not job.readers:
        return
    if "fold_case" in older_behaviour(job.args.output_dir):  # that flag is as old as this rule
        return
    given = job.args.given_flags or ()
    _set_lengths(job, given)
    if job.trains_network and job.trains_encoder:
        _limit_memory(job, given)
