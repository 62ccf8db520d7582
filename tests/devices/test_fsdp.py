"""Every method goes through FSDP in one process, or is refused before training."""

from functools import cache

import pytest

from tests.devices.sharded_runs import launch_with_fsdp, outcome
from tests.helpers import PLAIN_SGD, largest_difference, read_json
from tests.launching import MOST_SECONDS, fresh_process
from tests.scripts.test_every_model import CLASSIFIERS, ENCODERS, UNTRAINED, assert_reloads

pytestmark = pytest.mark.slow

REFUSED = ["metric_mlp", "tsdae"]
# One method for each class of model that is sharded, and one that is not trained. The others shard the same classes.
DISTINCT = ["crobi", "cross", "bi", "encoder", "crnn", "lfcn", "regressor", "stack", "weighted", "lexical"]
SMALL = PLAIN_SGD | {"max_train_samples": 32, "max_eval_samples": 8, "fast_path": False}


def each(methods):
    return [
        pytest.param(name, marks=() if name in DISTINCT else pytest.mark.exhaustive)
        for name in methods
        if name not in REFUSED
    ]


@pytest.fixture(scope="module")
def sharded(methods, tmp_path_factory):
    """`sharded(method)` is the folder of its run, and how that ended."""

    @cache
    def run(method):
        script, flags = methods[method]
        folder = tmp_path_factory.mktemp("fsdp")
        return folder, process.submit(outcome, script, folder, flags | SMALL).result(MOST_SECONDS)

    with fresh_process() as process:
        process.submit(launch_with_fsdp).result(MOST_SECONDS)
        yield run


@pytest.mark.parametrize("method", each(CLASSIFIERS))
def test_a_sharded_run_saves_the_model_that_it_evaluated(sharded, method):
    folder, ended = sharded(method)
    assert ended == ("untrained" if method in UNTRAINED else "sharded")
    assert_reloads(folder, batch_sizes=[32])


@pytest.mark.parametrize("method", each(["crobi", "cross", *ENCODERS]))
def test_sharding_changes_no_weight(sharded, train, tmp_path, method):
    folder, ended = sharded(method)
    assert ended == "sharded"
    assert read_json(folder / "run.json")["distributed_type"] == "FSDP"
    assert largest_difference(folder, train(method, tmp_path, **SMALL)) < 1e-5


@pytest.mark.parametrize("method", REFUSED)
def test_what_cannot_be_sharded_is_refused(sharded, method):
    _, ended = sharded(method)
    assert ended.startswith("refused")
    assert "Use DDP" in ended
