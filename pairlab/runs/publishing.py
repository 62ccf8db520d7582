"""Upload a finished run to the Hugging Face Hub. Only files that the run itself saved as its model go there."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import HTTPError

from pairlab.errors import TrainingError
from pairlab.runs.checksums import CHECKSUM_FILE, read_checksums
from pairlab.runs.files import CARD_FILE, LOG_FILE, RESULTS_FILE, RUN_FILE
from pairlab.runs.released_defaults import released_model_files

if TYPE_CHECKING:
    from pairlab.runs.folder import Run

logger = logging.getLogger(__name__)

DESCRIPTIONS = (CARD_FILE, RUN_FILE, RESULTS_FILE, LOG_FILE, CHECKSUM_FILE)
METHODS_WITH_OWN_WORDS = ("ngd", "bigram", "crnn")
FLAGS_WITH_OWN_WORDS = ("extend_vocabulary", "drop_stop_words")


def published_files(folder: Path) -> list[str]:
    """List what is uploaded: the model's files, and those that describe the run without quoting its data."""
    model_files = list(read_checksums(folder)) or released_model_files(folder)
    return [name for name in (*model_files, *DESCRIPTIONS) if (folder / name).is_file()]


def _warn_of_own_words(run: "Run") -> None:
    arguments = run.record["arguments"]
    if run.record["method"] in METHODS_WITH_OWN_WORDS or any(map(arguments.get, FLAGS_WITH_OWN_WORDS)):
        logger.warning("This model's vocabulary holds words from your texts, and is uploaded with it.")


def publish(run: "Run") -> None:
    """Upload the finished run if --push_to_hub asks for it."""
    args = run.args
    if not args.push_to_hub or not args.should_save:
        return
    _warn_of_own_words(run)
    hub = HfApi(token=args.hub_token)
    name = args.hub_model_id or run.folder.resolve().name
    uploads = [CommitOperationAdd(file, run.folder / file) for file in published_files(run.folder)]
    try:
        repo = hub.create_repo(name, private=args.hub_private_repo, exist_ok=True)
        hub.create_commit(repo.repo_id, uploads, commit_message="Upload a pairlab run", revision=args.hub_revision)
    except (HTTPError, OSError, ValueError) as error:
        raise TrainingError(
            f"The run is saved in {run.folder}, but uploading it to {name} failed: {' '.join(str(error).split())} "
            "Run the same command again to upload it."
        ) from error
    logger.info(f"Uploaded {len(uploads)} files to {repo.repo_id}.")
