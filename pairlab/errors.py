"""The base of all pairlab's errors, and the errors of training."""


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


class TrainingError(RuntimeError, PairlabError):
    """Training cannot continue. The last good checkpoint is kept."""

    pairlab_status = 1


class Interrupted(RuntimeError, PairlabError):
    """SIGTERM arrived, and the run has saved a checkpoint to resume from."""

    pairlab_status = 143
