"""Upload a finished run to the Hugging Face Hub: privately unless asked otherwise, and never over another model."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Protocol

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, get_token
from huggingface_hub.errors import HTTPError, RepositoryNotFoundError

from data_utils.hub import hub_answers
from pairlab.errors import TrainingError, UsageError
from pairlab.markdown import markdown_text
from pairlab.runs import identity
from pairlab.runs.checksums import CHECKSUM_FILE, read_checksums
from pairlab.runs.files import CARD_FILE, LOG_FILE, RESULTS_FILE, RUN_FILE, as_json, forget_downloads, read_json
from pairlab.runs.local_paths import HIDDEN, hide_paths, is_config, without_origins
from pairlab.runs.released_defaults import released_model_files

logger = logging.getLogger(__name__)
Record = dict[str, Any]
# The texts whose words a saved model holds, if only as hashed counts that confirm a guessed word: those that it was
# trained on, those and the unlabelled ones, or those of every split.
KeptWords = Literal["training", "unlabelled", "all"] | None

DESCRIPTIONS = (CARD_FILE, RUN_FILE, RESULTS_FILE, LOG_FILE, CHECKSUM_FILE)
HUB_FILE = ".gitattributes"  # which the Hub puts into every new repository
HUB_ERRORS = (HTTPError, OSError, ValueError)


class HubFlags(Protocol):
    """The flags of `TrainingArguments` that say where a run goes."""

    output_dir: str
    hub_model_id: str | None
    hub_private_repo: bool | None
    hub_revision: str | None
    hub_token: str | None


def published_files(folder: Path) -> list[str]:
    """List what is uploaded: the model's files, and those that describe the run without quoting its data."""
    model_files = list(read_checksums(folder)) or released_model_files(folder)
    return [name for name in (*model_files, *DESCRIPTIONS) if (folder / name).is_file()]


def _uploads(folder: Path) -> dict[str, Path | bytes]:
    """Map the name of each published file to its path, or to its content where that had paths to take out."""
    record, paths = hide_paths(read_json(folder / RUN_FILE))
    uploads: dict[str, Path | bytes] = {name: folder / name for name in published_files(folder)}
    uploads[RUN_FILE] = as_json(record).encode()
    if CARD_FILE in uploads:
        card = (folder / CARD_FILE).read_text("utf-8")
        for path in sorted(paths, key=len, reverse=True):
            if len(Path(path).parts) > 1:
                card = card.replace(path, HIDDEN).replace(markdown_text(path), HIDDEN)
        uploads[CARD_FILE] = card.encode()
    checksums = read_checksums(folder)
    for name in uploads:
        if is_config(folder / name):
            uploads[name] = content = as_json(without_origins(read_json(folder / name))).encode()
            checksums[name] = hashlib.sha256(content).hexdigest()
    if CHECKSUM_FILE in uploads:
        uploads[CHECKSUM_FILE] = as_json(checksums).encode()
    return uploads


def _counts_other_texts(record: Record, keeps_words: KeptWords) -> bool:
    """True if the model may hold words of other texts than those that it was trained and validated on."""
    splits = set(record["data"])
    if keeps_words == "all":
        return "train" not in splits or bool(splits - {"train", "validation"})
    if keeps_words == "unlabelled":
        return "train" not in splits or "unlabelled" in splits
    return False


def _is_public(args: HubFlags) -> bool:
    return args.hub_private_repo is False


def _refuse_another_model(hub: HfApi, repo: ModelInfo, args: HubFlags, record: Record | None) -> None:
    """Refuse a repository with other files than a run's. Another run is replaced only if --hub_model_id names it."""
    files = {file.rfilename for file in repo.siblings or ()} - {HUB_FILE}
    if not files:
        return
    stored = None
    if RUN_FILE in files:
        path = Path(hub.hf_hub_download(repo.id, RUN_FILE, revision=repo.sha))
        with suppress(KeyError, TypeError, UsageError):
            stored = read_json(path) if read_json(path)["versions"]["pairlab"] else None
    if not stored:
        raise UsageError(f"{repo.id} on the Hub holds files that pairlab did not upload. Name another --hub_model_id.")
    if args.hub_model_id:
        return
    if not record or identity.differences(hide_paths(stored)[0], hide_paths(record)[0]):
        raise UsageError(
            f"{repo.id} on the Hub holds a different run. Name another --hub_model_id, or this one to replace it."
        )


def _destination(args: HubFlags, record: Record | None) -> tuple[str, ModelInfo | None]:
    """Return the repository's full name and, if it exists, its state. Refuses one that the run must not go to."""
    hub = HfApi(token=args.hub_token)
    name = args.hub_model_id or Path(args.output_dir).resolve().name
    if "/" not in name:
        name = f"{hub.whoami()['name']}/{name}"
    try:
        repo = hub.model_info(name, revision=args.hub_revision)
    except RepositoryNotFoundError:
        if args.hub_revision not in (None, "main"):
            raise UsageError(f"{name} is not on the Hub yet, so it has no such --hub_revision. Leave it out.") from None
        return name, None
    _refuse_another_model(hub, repo, args, record)
    if repo.private is False and not _is_public(args):
        raise UsageError(
            f"{name} on the Hub is public. Pass --hub_private_repo false to publish there, or name another "
            "--hub_model_id."
        )
    return name, repo


def check_publishing(args: HubFlags, record: Record | None = None, keeps_words: KeptWords = None) -> str:
    """Refuse `--push_to_hub` now, if the finished run could not or should not be uploaded.

    Args:
        args: Where it would go.
        record: The run's record, or None if the run is yet to be chosen.
        keeps_words: The texts whose words its model holds.

    Returns:
        The repository's full name.
    """
    if record and _is_public(args) and _counts_other_texts(record, keeps_words):
        raise UsageError(
            f"A {record['method']} model keeps words of your test or unlabelled texts, so it is not pushed publicly. "
            "Leave out --hub_private_repo false. If those texts are public, change the visibility on the Hub later."
        )
    if not (args.hub_token or get_token()):
        raise UsageError("--push_to_hub needs your account. Log in with `hf auth login`, or give --hub_token.")
    remedy = "Or leave out --push_to_hub, and add it to the command when that has finished."
    if not hub_answers(has_copy=False):
        raise UsageError(f"--push_to_hub cannot reach the Hub. Check the connection. {remedy}")
    try:
        return _destination(args, record)[0]
    except UsageError:
        raise
    except HUB_ERRORS as error:
        reason = " ".join(str(error).split())
        raise UsageError(f"--push_to_hub would fail: {reason} Check --hub_model_id and your token. {remedy}") from error


def publish(args: HubFlags, record: Record, keeps_words: KeptWords) -> None:
    """Upload the finished run in `args.output_dir`, in one commit that replaces all of an earlier run."""
    folder = Path(args.output_dir)
    has_own_words = keeps_words or record["arguments"].get("extend_vocabulary")
    if _is_public(args) and has_own_words:
        logger.warning("This model holds words from your training and validation texts, which become public with it.")
    hub = HfApi(token=args.hub_token)
    uploads = _uploads(folder)
    changes: list[CommitOperation] = [CommitOperationAdd(name, content) for name, content in uploads.items()]
    try:
        name, repo = _destination(args, record)  # again, since training may have taken days
        if repo:
            left_over = {file.rfilename for file in repo.siblings or ()} - {HUB_FILE, *uploads}
            changes += [CommitOperationDelete(file) for file in sorted(left_over)]
        else:
            hub.create_repo(name, private=not _is_public(args))
        hub.create_commit(name, changes, commit_message="Upload a pairlab run", revision=args.hub_revision)
    except HUB_ERRORS as error:
        raise TrainingError(
            f"The run is saved in {folder}, but uploading it failed: {' '.join(str(error).split())} "
            "Run the same command again to upload it."
        ) from error
    forget_downloads()
    is_private = repo.private if repo else not _is_public(args)
    logger.info(f"Uploaded {len(uploads)} files to {name}, which is {'private' if is_private else 'public'}.")
