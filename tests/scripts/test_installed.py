"""The wheel, and the one test with real pretrained models."""

import json
import shutil
import zipfile

import pytest

import pairlab
from tests.helpers import ROOT, SAMPLES, as_flags, largest_difference, python, run

pytestmark = pytest.mark.slow

NOTEBOOK_SESSION = """
import json, sys
import modeling, pairlab
run = pairlab.train_pairs(**json.loads(sys.argv[1]))
import data_utils
assert (modeling.OWNER, data_utils.OWNER) == ("user", "user") and pairlab.__file__.startswith(sys.argv[2])
print(run.load().predict([("a", "b")])[0]["prediction"])
try:
    pairlab.load(".")
except pairlab.PairlabError:
    print("refused")
"""


@pytest.mark.slow
@pytest.mark.network
def test_the_wheel_trains_in_a_folder_with_a_users_own_modules(methods, trained, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "out", "build", "*.egg-info")
    )
    python("-m", "build", "--wheel", "--outdir", tmp_path, source, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    patterns = (
        "run_*.py",
        "modeling/*.py",
        "data_utils/**/*.py",
        "data_utils/samples/*",
        "pairlab/**/*.py",
        "pairlab/**/page.*",
        "pairlab/duplicates/prior.json",
    )
    assert names == {
        path.relative_to(ROOT).as_posix()
        for pattern in patterns
        for path in ROOT.glob(pattern)
        if path.suffix != ".pyc"
    }

    site, work = tmp_path / "site", tmp_path / "work"
    python("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    work.mkdir()
    (work / "data_utils.py").write_text("raise SystemExit('the wrong data_utils')")
    flags = ["glue-pairs", *as_flags(methods["crobi"][1]), "--num_train_epochs", 1, "--output_dir", "out"]
    for command in ([site / "bin" / "pairlab"], ["-m", "pairlab"]):
        assert "accuracy" in python(*command, *flags, cwd=work, PYTHONPATH=site).stdout

    for name in ("modeling", "data_utils"):
        (work / f"{name}.py").write_text("OWNER = 'user'")
    keywords = methods["crobi"][1] | {"num_train_epochs": 1, "use_cpu": True, "output_dir": "python"}
    done = python("-c", NOTEBOOK_SESSION, json.dumps(keywords, default=str), site, cwd=work, PYTHONPATH=site)
    assert done.stdout.endswith("paraphrase\nrefused\n")
    assert largest_difference(work / "python", trained("crobi")) == 0
    assert {path.name for path in (work / "python").iterdir()} == {path.name for path in trained("crobi").iterdir()}


@pytest.mark.network
def test_a_real_encoder_learns_and_reloads(tmp_path):
    flags = {"train_file": SAMPLES / "reviews_en.csv", "validation_fraction": 0, "per_device_train_batch_size": 8}
    name = "sentence-transformers/all-MiniLM-L6-v2"
    run("classification", tmp_path, model_name_or_path=name, learning_rate=1e-4, num_train_epochs=4, **flags)
    unseen = {
        "positive": ["Wonderful, I love it.", "Excellent quality.", "A delightful meal.", "Great, I recommend it."],
        "negative": ["Terrible. It broke at once.", "Awful service.", "A waste of money.", "Dirty and rude."],
    }
    predictor = pairlab.load(tmp_path)
    for label, texts in unseen.items():
        assert [answer["prediction"] for answer in predictor.predict(texts)] == [label] * 4
