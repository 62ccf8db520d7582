"""One switch turns all CPU tuning off."""

import importlib

import pytest

from modeling import dropout, unpadded
from pairlab import cli, runtime
from pairlab.training import trainer
from tests.helpers import as_flags

EVERYTHING = {"process", "layers", "dropout", "optimizer"}


@pytest.mark.parametrize(("fast_path", "expected"), [(True, EVERYTHING), (False, set())])
@pytest.mark.parametrize("method", ["crobi", "stack", "weighted", "student"])
def test_the_switch_governs_all_tuning(methods, trained, tiny, tmp_path, monkeypatch, method, fast_path, expected):
    own = {
        "stack": {"model_name_or_path": tiny.bert},
        "weighted": {"guide_cache_dir": tmp_path},
        "student": {"teacher": trained("cross"), "teacher_cache_dir": tmp_path},
    }
    script, flags = methods.get(method, methods["crobi"])
    flags = flags | own.get(method, {}) | {"fast_path": fast_path, "max_steps": 1, "use_cpu": True}
    used = set()

    def spy(name, owner, attribute):
        stock = getattr(owner, attribute)
        monkeypatch.setattr(owner, attribute, lambda *args, **kwargs: used.add(name) or stock(*args, **kwargs))

    spy("layers", unpadded.UnpaddedLayers, "forward")
    spy("dropout", dropout, "_mask")
    spy("optimizer", trainer, "UsedRows")
    monkeypatch.setattr(runtime, "tune_process", lambda: used.add("process"))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    cli.run(importlib.import_module(f"run_{script}").main, as_flags(flags | {"output_dir": tmp_path / "run"}))
    assert used == expected
