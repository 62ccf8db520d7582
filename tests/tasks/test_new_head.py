"""The worked example of docs/extending.md, and the flags of a head."""

import re
import shlex
import shutil

import pytest

from pairlab.errors import UsageError
from tests.doc_examples import python_blocks
from tests.helpers import ROOT, as_flags, largest_difference, python, read_json, weights

PAGE = ROOT / "docs/extending.md"


@pytest.fixture
def changed_source(tmp_path):
    """A copy of the source, with the page's file and its row."""
    source = tmp_path / "source"
    for package in ("modeling", "data_utils", "pairlab"):
        shutil.copytree(ROOT / package, source / package)
    for script in ROOT.glob("run_*.py"):
        shutil.copy(script, source)
    new_file, row = python_blocks(PAGE)
    (source / "modeling/modeling_crobi_diff.py").write_text(new_file, "utf-8")
    table = source / "pairlab/tasks/pairs/methods.py"
    *lines, last_line = table.read_text("utf-8").splitlines(keepends=True)
    table.write_text("".join([*lines, row, last_line]), "utf-8")
    return source


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_new_head_is_swept_against_the_original_with_nothing_else_differing(changed_source, methods, tmp_path):
    command = re.search(r"^pairlab (sweep .*)", PAGE.read_text("utf-8"), re.M)[1].replace("--task_name mrpc", "")
    tiny = methods["crobi"][1] | {"model": None, "num_train_epochs": 1, "use_cpu": True, "seeds": 1}
    variables = {"PYTHONPATH": changed_source, "HF_MODULES_CACHE": tmp_path / "modules"}
    report = python("-m", "pairlab", *shlex.split(command), *as_flags(tiny), cwd=changed_source, **variables).stdout
    assert "crobi-diff" in report

    old, new = (changed_source / f"out/heads/runs/model={name}-seed1" for name in ("crobi", "crobi-diff"))
    old_flags, new_flags = (read_json(folder / "run.json")["arguments"] for folder in (old, new))
    assert {name for name in old_flags if old_flags[name] != new_flags[name]} == {"model", "output_dir"}
    old_config, new_config = (read_json(folder / "config.json") for folder in (old, new))
    differing = {name for name in old_config if old_config[name] != new_config[name]}
    assert differing - {"decision_rule"} == {"model_type", "architectures", "auto_map"}  # the rule is fitted
    assert new_config["head_dropout"] == 0  # --reuse_head has started it
    assert weights(new)["head.dense.weight"].size(1) == weights(old)["head.dense.weight"].size(1) + 16

    # The unchanged pairlab, which does not know the class, reads it from the folder.
    check = f"import pairlab; print(pairlab.load({str(new)!r}, trust_remote_code=True).predict([('a shop', 'a room')]))"
    assert "probabilities" in python("-c", check, HF_MODULES_CACHE=tmp_path / "modules").stdout


def test_the_head_s_flags_reach_the_model_also_with_a_reused_head(train, tmp_path):
    flags = {"head_hidden_size": 7, "head_dropout": 0.2, "feature_dropout": 0.05}
    folder = train("crobi", tmp_path, reuse_head=True, **flags)
    assert flags.items() <= read_json(folder / "config.json").items()
    assert weights(folder)["head.dense.weight"].size(0) == 7


def test_a_trained_head_can_change_its_dropout_but_not_its_width(train, trained, tmp_path):
    start = {"model_name_or_path": trained("crobi"), "bi_model_name_or_path": None}
    plain = train("crobi", tmp_path / "plain", **start)
    changed = train("crobi", tmp_path / "changed", head_dropout=0.5, **start)
    assert read_json(changed / "config.json")["head_dropout"] == 0.5
    assert 0 < largest_difference(plain, changed) < 0.01
    with pytest.raises(UsageError, match="--head_hidden_size cannot change"):
        train("crobi", tmp_path / "narrow", head_hidden_size=7, **start)
