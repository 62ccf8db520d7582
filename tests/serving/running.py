"""Servers on loopback for the tests: in a thread, or as the command."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx2

import pairlab
from pairlab.serving import server, service
from run_serve import LimitArguments
from tests.helpers import ROOT, sample_rows

TEXTS = [row["text"] for row in sample_rows("reviews_en.csv")]
TICKETS = [{"id": f"T-{number}", "title": text[:40], "body": text} for number, text in enumerate(TEXTS)]


def build_index(folder, encoder):
    """An index of the first 20 tickets."""
    columns = {"text_columns": ["title", "body"], "id_column": "id"}
    return pairlab.Index.build(TICKETS[:20], folder, **columns, bi_model_name_or_path=encoder, max_vetoed=0)


@contextmanager
def serving(model=None, index=None, api_key="", **limits):
    """Yield a client of a server that runs in a thread."""
    app = service.make_app(model, index, service.Limits(**vars(LimitArguments(**limits))), api_key)
    with server.listen("127.0.0.1", 0) as listener:
        running = server.configure(app)
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx2.Client(base_url=server.url(listener), timeout=60, trust_env=False) as client:
                yield client
        finally:
            running.should_exit = True
            thread.join()


@contextmanager
def command(*words, **environment):
    """Yield the process of `pairlab serve`, and a client of it."""
    arguments = [sys.executable, ROOT / "run_serve.py", "--port", "0", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, env=os.environ | environment, **pipes) as process:
        try:
            found = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert found, process.stderr.read()
            with httpx2.Client(base_url=found[0], timeout=60, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


class Pause:
    """Stands in for a function, and makes each call wait until `go` is set."""

    def __init__(self, function):
        self.function = function
        self.reached = threading.Event()
        self.go = threading.Event()

    def __call__(self, *arguments, **keywords):
        self.reached.set()
        assert self.go.wait(30)
        return self.function(*arguments, **keywords)
