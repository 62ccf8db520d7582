import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from pairlab.duplicates.encoding import RecordEncoder


@pytest.fixture
def tickets():
    rows = [
        ("T-1", "mail", "The printer jams on every page", "It began on Monday."),
        ("T-2", "mail", "I cannot log in to the site", "The password is right."),
        ("T-3", "mail", "The printer jams on every page!", "It began on Monday."),
        ("T-4", "chat", "the printer  jams on every page", "It began on Monday."),
        ("T-5", "chat", "", ""),
        ("T-6", "chat", "Please add a dark theme", "My eyes hurt at night."),
        ("T-7", "mail", "I cannot log in to the site now", "The password is right."),
    ]
    return pd.DataFrame(rows, columns=["id", "product", "title", "body"])


@pytest.fixture
def flags(tiny):
    """A random encoder, which leaves the decisions to the words, and no NLI model."""
    return {"bi_model_name_or_path": tiny.bert, "max_vetoed": 0, "min_score": 0.7, "device": "cpu"}


@pytest.fixture
def by_words(tiny, monkeypatch):
    """The default threshold, and in place of a random encoder's vectors, marks of each text's words."""
    words = HashingVectorizer(n_features=512, binary=True, stop_words="english", dtype=np.float32)

    def embed(_, texts):
        return words.transform(texts or [""]).toarray()[: len(texts)]

    monkeypatch.setattr(RecordEncoder, "_embed", embed)
    monkeypatch.setattr(
        RecordEncoder, "reference_vectors", property(lambda _: np.eye(6, 512), lambda *_: None), raising=False
    )
    return {"bi_model_name_or_path": tiny.bert, "max_vetoed": 0, "device": "cpu"}
