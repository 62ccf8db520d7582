"""Resolving a model's name to one revision in the download cache, so that loading it never waits for a silent Hub.

Left to itself, transformers asks the Hub about each file, and without a network it retries each question.
"""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_session, is_offline_mode, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HTTPError
from huggingface_hub.utils import tqdm, validate_repo_id

logger = logging.getLogger("pairlab.modeling")

BRIEF_WAIT = 1.5  # seconds, where a downloaded copy can stand in
REMEMBERED_SECONDS = 60
RETRY_SECONDS = 3  # after which a model that has never been downloaded is asked for again

# Whether a model's revision is current, and until when that holds, by its cache and name.
_resolved: dict[tuple[str, str], tuple[bool, float]] = {}
_silent_until: dict[str, float] = {}  # by the Hub's address


class _NoBar(tqdm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"disable": True})


def cached_folder(name: str) -> Path | None:
    """Return the folder with what has been downloaded of a Hub model. This makes no request."""
    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError:  # not a possible name on the Hub
        return None
    return Path(config).parent if isinstance(config, str) else None


def _has_weights(name: str) -> bool:
    folder = cached_folder(name)
    return folder is not None and any(path.suffix in (".safetensors", ".bin") for path in folder.iterdir())


def _hub_answers(seconds: float) -> bool:
    answered = threading.Event()

    def ask() -> None:
        with suppress(HTTPError, OSError):
            if get_session().head(constants.ENDPOINT, timeout=seconds).status_code < 500:
                answered.set()

    asking = threading.Thread(target=ask, daemon=True)  # no timeout covers the look-up of the host's address
    asking.start()
    asking.join(seconds)
    return answered.is_set()


def _resolve(name: str) -> tuple[bool, float]:
    """Bring the cache's revision and list of files up to date. Returns whether that worked, and until when it holds."""
    is_downloaded = _has_weights(name)
    silent_until = _silent_until.get(constants.ENDPOINT, 0)
    if is_downloaded and time.monotonic() < silent_until:
        return False, silent_until
    if _hub_answers(BRIEF_WAIT if is_downloaded else constants.HF_HUB_ETAG_TIMEOUT):
        with suppress(HTTPError, OSError):  # loading says what is wrong with the name
            snapshot_download(name, allow_patterns="config.json", tqdm_class=_NoBar)
        return True, time.monotonic() + REMEMBERED_SECONDS
    if not is_downloaded:
        return False, time.monotonic() + RETRY_SECONDS
    if not silent_until:
        logger.info("The Hub does not answer, so models are read as they were downloaded.")
    _silent_until[constants.ENDPOINT] = time.monotonic() + REMEMBERED_SECONDS
    return False, _silent_until[constants.ENDPOINT]


def _is_current(name: str) -> bool:
    key = (str(constants.HF_HUB_CACHE), name)
    if key not in _resolved or time.monotonic() > _resolved[key][1]:
        _resolved[key] = _resolve(name)
    return _resolved[key][0]


def hub_source(name: Any) -> dict[str, Any]:
    """Return the arguments with which a `from_pretrained` of `name` makes no needless request.

    Example:
        AutoConfig.from_pretrained(name, **hub_source(name))
    """
    name = str(name)
    if Path(name).is_dir():
        return {}
    try:
        validate_repo_id(name)
    except ValueError:
        return {}
    if is_offline_mode() or not _is_current(name):
        return {"local_files_only": True}
    folder = cached_folder(name)
    return {"revision": folder.name} if folder else {}  # the cache names each folder by its revision


def loadable(name: str) -> str:
    """Return the downloaded folder of a Hub model if the Hub does not answer, and else `name`.

    Given a name, the libraries make some requests in spite of `local_files_only`: for an adapter, converted weights
    and telemetry.
    """
    if "local_files_only" in hub_source(name):
        return str(cached_folder(name) or name)
    return name


def used_revision(name: str) -> str | None:
    """Return the revision in which a Hub model is loaded. None for a folder, and for a model that cannot be had."""
    folder = cached_folder(name) if hub_source(name) else None
    return folder.name if folder else None


def latest_revision(name: str) -> str | None:
    """Return a Hub model's revision, as of now if the Hub answers."""
    _resolved.pop((str(constants.HF_HUB_CACHE), name), None)
    return used_revision(name)
