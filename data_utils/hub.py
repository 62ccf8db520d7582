"""Find out quickly whether the Hugging Face Hub can be reached. Its client would wait, and retry, for minutes."""

import threading
import time
from contextlib import suppress

BRIEF_WAIT = 1.5  # seconds
SILENCE_SECONDS = 60  # for which a silent Hub is not asked again about what has been downloaded

_silent_until: dict[str, float] = {}  # by the Hub's address


def hub_answers(has_copy: bool) -> bool:
    """True if the Hub answers one request in time. With `has_copy`, a download can stand in, and the wait is brief."""
    from huggingface_hub import constants, get_session, is_offline_mode
    from huggingface_hub.errors import HTTPError

    if is_offline_mode() or (has_copy and time.monotonic() < _silent_until.get(constants.ENDPOINT, 0)):
        return False
    seconds = BRIEF_WAIT if has_copy else constants.HF_HUB_ETAG_TIMEOUT
    statuses = []

    def ask() -> None:
        with suppress(HTTPError, OSError):
            statuses.append(get_session().head(constants.ENDPOINT, timeout=seconds).status_code)

    asking = threading.Thread(target=ask, daemon=True)  # no timeout covers the look-up of the host's address
    asking.start()
    asking.join(seconds)
    if statuses and statuses[0] < 500:
        _silent_until.pop(constants.ENDPOINT, None)
        return True
    _silent_until[constants.ENDPOINT] = time.monotonic() + SILENCE_SECONDS
    return False
