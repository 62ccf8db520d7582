"""A browser, and a way to run a command with its page open there."""

import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from pairlab.serving.review import running
from tests.browser import BROWSER

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--disable-background-networking"])


@pytest.fixture
def reviewing(browser, monkeypatch):
    """`with reviewing(call) as page` runs `call` in a thread, and clicks Finish at the end. See `page.outcome`."""
    links, sessions, make_app = queue.Queue(), [], running.make_app
    monkeypatch.setattr(running.webbrowser, "open", links.put)
    monkeypatch.setattr(running, "make_app", lambda session: sessions.append(session) or make_app(session))

    @contextmanager
    def reviewing(call):
        problems = []
        with ThreadPoolExecutor(1) as pool, browser.new_context() as context:
            outcome = pool.submit(call)
            outcome.add_done_callback(lambda _: links.put(None))
            try:
                page = context.new_page()
                page.on("pageerror", lambda error: problems.append(error))
                page.on(
                    "request", lambda sent: sent.url.startswith(("file:", "http://127.0.0.1:")) or problems.append(sent)
                )
                page.goto(links.get() or outcome.result())
                page.wait_for_selector("nav button")
                page.outcome = outcome
                yield page
                assert page.evaluate("window.ran") is None
                page.click("#finish")
                page.get_by_text("You can close this tab").wait_for()
            finally:
                for session in sessions:
                    session.finished.set()
            outcome.result()
        links.get()
        assert not problems

    return reviewing


@pytest.fixture(scope="module")
def model_flags(tiny, tmp_path_factory):
    return {"model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path_factory.mktemp("cache"), "use_cpu": True}
