"""Every method trains and predicts on a pretend CUDA and MPS device, offline."""

import numpy as np
import peft  # noqa: F401  (its import makes tensors, which must not happen on the pretend device)
import pytest
import torch

import pairlab
from pairlab.runs.files import read_predictions
from tests.devices.pretend_device import pretend_device
from tests.scripts.test_every_model import CLASSIFIERS, ENCODERS, TEXTS, numbers

pytestmark = pytest.mark.slow

# torch groups the tensors of Adam and of clipping by their real device.
SMALL = {"optim": "sgd", "max_grad_norm": 0, "max_train_samples": 32, "max_eval_samples": 8, "save_strategy": "no"}
VARIANTS = [
    ("crobi", {"smart": True}),
    ("crobi", {"reuse_head": True, "class_weights": "balanced"}),
    ("bi-scores", {"use_peft": True}),
    ("weighted", {"gradient_cache": 8}),
]


def answers(folder, device):
    model = pairlab.load(folder, device)
    if not (folder / "predictions_test.jsonl").exists():
        return model.embed(TEXTS)
    return numbers(model.predict([record["texts"] for record in read_predictions(folder, "test")], plain=True))


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize(("method", "flags"), [*((one, {}) for one in CLASSIFIERS + ENCODERS), *VARIANTS], ids=str)
def test_a_method_runs_on_the_device(train, tmp_path, kind, method, flags):
    flags = SMALL | flags
    if method == "weighted":
        flags["guide_cache_dir"] = tmp_path / "guide"
    if method.startswith("fewshot"):
        flags["vector_cache_dir"] = tmp_path / "vectors"
    if method in CLASSIFIERS:
        flags["max_predict_samples"] = 8
    with pretend_device(kind) as device:
        folder = train(method, tmp_path / "run", **flags)
        assert device.layers_run > 0
        found = answers(folder, kind)
    assert device.violations == set()
    np.testing.assert_allclose(found, answers(folder, "cpu"), atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "mistake", "violations"),
    [
        ("cuda", lambda there: there + torch.ones(2, 2), {"two devices in add"}),
        ("cuda", lambda there: torch.ones(2)[there.long()], {"two devices in __getitem__"}),
        ("cuda", lambda there: there[0].numpy(), {"NumPy reads the device"}),
        ("cuda", lambda there: torch.pdist(there.double()).cpu().numpy(), set()),
        ("mps", lambda there: there.double(), {"float64"}),
        ("mps", lambda there: torch.linalg.eigh(there), {"no linalg_eigh"}),
        ("mps", lambda there: torch.pdist(there.cpu().double()), set()),
    ],
)
def test_the_pretend_device_refuses_what_a_real_one_would(kind, mistake, violations):
    with pretend_device(kind) as device:
        mistake(torch.eye(2).to(kind))
    assert device.violations == violations
