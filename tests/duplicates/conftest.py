import pandas as pd
import pytest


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
