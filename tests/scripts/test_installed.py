"""The wheel, and the one test with real pretrained models."""

import shutil
import zipfile

import pairlab
from tests.helpers import ROOT, SAMPLES, as_flags, python, run


def test_the_wheel_trains_in_a_folder_with_a_users_own_data_utils(methods, tmp_path):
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
