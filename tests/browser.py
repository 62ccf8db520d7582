"""Find Chromium for the tests of pages."""

import os
import shutil

import pytest

BROWSER = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
needs_browser = pytest.mark.skipif(not BROWSER, reason="Chromium is neither on the PATH nor named by CHROMIUM")
