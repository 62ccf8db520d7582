"""Open the page, and refit behind it until the user has finished."""

import gc
import io
import logging
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from pathlib import Path

from pairlab.errors import PairlabError
from pairlab.serving import server
from pairlab.serving.review.app import Session, make_app
from pairlab.serving.review.work import Work

LOOK_SECONDS = 0.2  # between looks at the files
SWITCH_SECONDS = 0.0002  # for which a refit may hold Python's lock. A request needs it dozens of times.


@contextmanager
def _serving(session: Session) -> Iterator[str]:
    """Answer requests in a thread, and yield the page's address."""
    interval = sys.getswitchinterval()
    with server.listen("127.0.0.1", 0) as listener:
        running = server.configure(make_app(session))
        address = f"{server.url(listener)}/#{session.secret}"
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # a collection that went through all of torch would hold up a request
        try:
            yield address
        finally:
            running.should_exit = True
            thread.join()
            sys.setswitchinterval(interval)
            gc.unfreeze()


@contextmanager
def _opened(address: str, folder: Path) -> Iterator[None]:
    """Open the browser through a private file, as other users can read its command line.

    The file is in the output's folder, since a sandboxed browser has a temporary folder of its own.
    """
    with tempfile.TemporaryDirectory(prefix=".review-", dir=folder) as private:
        link = Path(private, "open.html").resolve()
        link.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">')
        threading.Thread(target=webbrowser.open, args=(link.as_uri(),), daemon=True).start()  # it may not return
        yield


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the logs and progress bars that the first fit has shown, and the last one will show again."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _versions(work: Work) -> list[tuple[int, int] | None]:
    versions: list[tuple[int, int] | None] = []
    for path in work.watched_files():
        try:
            status = path.stat()
            versions.append((status.st_mtime_ns, status.st_size))
        except OSError:
            versions.append(None)
    return versions


def _refit(session: Session) -> None:
    session.is_refitting = True
    try:
        with _quiet():
            session.work.refit()
        session.problem = ""
    except PairlabError as error:  # such as a sheet that has been edited badly. Answers are still saved.
        session.problem = str(error)
    session.is_refitting = False


def review(work: Work) -> None:
    """Fit, show the page, and return once the user has finished there or pressed Ctrl-C."""
    fitted = _versions(work)
    work.refit()
    session = Session(work)
    with _serving(session) as address, ExitStack() as link, suppress(KeyboardInterrupt):
        link.enter_context(_opened(address, work.output.parent))
        print(f"The page is at {address}\nFinish there, or press Ctrl-C, to write {work.output}.", file=sys.stderr)
        while not session.finished.wait(LOOK_SECONDS):
            if session.is_open:
                link.close()
            if (versions := _versions(work)) != fitted:
                fitted = versions
                _refit(session)
