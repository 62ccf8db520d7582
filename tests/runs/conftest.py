import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http

from pairlab.runs.files import forget_downloads
from tests.runs.mock_hub import MockHub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock in place of the Hub, with an empty download cache."""
    mock = MockHub()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    huggingface_hub.set_client_factory(mock.client)
    yield mock
    huggingface_hub.set_client_factory(_http.default_client_factory)
    forget_downloads()
