"""The base of all pairlab's errors, and the errors of flags, run folders and training."""

import errno
import os

# A full disk is known by these texts: tokenizers and torch raise errors that have no errno.
DISK_FULL = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "unexpected pos", "file write failed")
# And a lack of memory by these, from torch on each device, C++ and onnxruntime.
OUT_OF_MEMORY = ("out of memory", "not enough memory", "allocate memory", "bad_alloc", "bad allocation", "alloc_failed")


class PairlabError(Exception):
    """The base of every error that pairlab raises. The message names the cause and the remedy.

        try:
            pairlab.train_pairs("pairs.csv", output_dir="out/pairs")
        except pairlab.PairlabError as error:
            print(error)

    Attributes:
        pairlab_status: The exit status that a command ends with.
    """

    pairlab_status = 2


class UsageError(ValueError, PairlabError):
    """A flag or the output folder cannot be used."""


class RunError(ValueError, PairlabError):
    """Run folders cannot be read, or cannot be set side by side. The message names them and the remedy."""


class TrainingError(RuntimeError, PairlabError):
    """Training cannot continue. The last good checkpoint is kept."""

    pairlab_status = 1


class Interrupted(RuntimeError, PairlabError):
    """SIGTERM arrived, and the run has saved a checkpoint to resume from."""

    pairlab_status = 143


def is_disk_full(error: BaseException) -> bool:
    return any(text in str(error) for text in DISK_FULL)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(text in str(error).lower() for text in OUT_OF_MEMORY)


def cannot_write(what: object, error: BaseException) -> TrainingError:
    """Make the error for a save that failed."""
    remedy = "Free some disk space" if is_disk_full(error) else "Remove the cause"
    return TrainingError(f"Cannot write {what}: {error}. {remedy}, and run the same command again to resume.")
