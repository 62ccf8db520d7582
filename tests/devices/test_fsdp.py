"""Every method goes through FSDP in one process, or is refused before training."""

import json

import pytest

from tests.helpers import PLAIN_SGD, largest_difference, python, read_json
from tests.scripts.test_every_model import CLASSIFIERS, ENCODERS, UNTRAINED, assert_reloads

pytestmark = pytest.mark.slow

REFUSED = ["metric_mlp", "tsdae"]
SMALL = PLAIN_SGD | {"max_train_samples": 32, "max_eval_samples": 8, "fast_path": False}


@pytest.fixture(scope="module")
def runs(methods, tmp_path_factory):
    """The folder that holds a run of each method, and how each ended."""
    folder = tmp_path_factory.mktemp("fsdp")
    jobs = {name: (script, folder / name, flags | SMALL) for name, (script, flags) in methods.items()}
    (folder / "jobs.json").write_text(json.dumps(jobs, default=str))
    python("-m", "tests.devices.sharded_runs", folder / "jobs.json", folder / "outcomes.json", HF_HUB_OFFLINE=1)
    return folder, read_json(folder / "outcomes.json")


@pytest.mark.parametrize("method", [name for name in CLASSIFIERS if name not in REFUSED])
def test_a_sharded_run_saves_the_model_that_it_evaluated(runs, method):
    folder, outcomes = runs
    assert outcomes[method] == ("untrained" if method in UNTRAINED else "sharded")
    assert_reloads(folder / method, batch_sizes=[32])


@pytest.mark.parametrize("method", ["crobi", "cross", *(name for name in ENCODERS if name not in REFUSED)])
def test_sharding_changes_no_weight(runs, train, tmp_path, method):
    folder, outcomes = runs
    assert outcomes[method] == "sharded"
    assert read_json(folder / method / "run.json")["distributed_type"] == "FSDP"
    assert largest_difference(folder / method, train(method, tmp_path, **SMALL)) < 1e-5


@pytest.mark.parametrize("method", REFUSED)
def test_what_cannot_be_sharded_is_refused(runs, method):
    _, outcomes = runs
    assert outcomes[method].startswith("refused") and "Use DDP" in outcomes[method]
