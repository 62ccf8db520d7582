"""Upload a finished run to the Hugging Face Hub."""

from huggingface_hub import HfApi

from pairlab.runs.files import STARTED_FILE
from pairlab.runs.folder import Run
from pairlab.runs.sub_runs import CONTROL_FOLDER, STAGES_FOLDER

NOT_PUBLISHED = [
    "predictions_*",
    "*.tsv",
    "*.csv",
    "checkpoint-*",
    f"{STAGES_FOLDER}/*",
    f"{CONTROL_FOLDER}/*",
    STARTED_FILE,
    ".*",
]


def publish(run: Run) -> None:
    """Upload the finished run if --push_to_hub asks for it, without the files that quote the data."""
    args = run.args
    if not args.push_to_hub or not args.should_save:
        return
    hub = HfApi(token=args.hub_token)
    name = args.hub_model_id or run.folder.resolve().name
    repo = hub.create_repo(name, private=args.hub_private_repo, exist_ok=True)
    hub.upload_folder(
        repo_id=repo.repo_id, folder_path=run.folder, revision=args.hub_revision, ignore_patterns=NOT_PUBLISHED
    )
