"""Caches are private to their user, and damage in one changes no result."""

import os
import stat

import pytest

import pairlab
from pairlab.training import frozen_outputs
from tests.helpers import largest_difference, sample_rows

needs_permissions = pytest.mark.skipif(os.name != "posix", reason="only POSIX has these permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def label(tiny, **flags):
    pairlab.label(sample_rows("reviews_en.csv")[:16], model_name_or_path=tiny.bert, use_cpu=True, **flags)


@needs_permissions
@pytest.mark.parametrize("was_open", [False, True])
def test_the_default_cache_is_private(tiny, tmp_path, monkeypatch, was_open):
    monkeypatch.setattr(frozen_outputs, "HF_HOME", str(tmp_path))
    if was_open:
        (tmp_path / "pairlab").mkdir()
        (tmp_path / "pairlab").chmod(0o755)
    label(tiny)
    assert list((tmp_path / "pairlab").iterdir())
    assert mode(tmp_path / "pairlab") == 0o700


@needs_permissions
def test_a_folder_with_other_things_stays_open_and_the_caches_in_it_do_not(tiny, tmp_path):
    older = tmp_path / f"guide-{'0' * 32}.npy"
    for path in (older, tmp_path / "notes.txt"):
        path.touch()
        path.chmod(0o644)
    tmp_path.chmod(0o755)
    label(tiny, vector_cache_dir=tmp_path)
    assert (mode(tmp_path), mode(tmp_path / "notes.txt"), mode(older)) == (0o755, 0o644, 0o600)
    assert {mode(path.parent) for path in tmp_path.rglob("vectors-*")} == {0o700}


@pytest.mark.parametrize("role", ["guide", "teacher"])
def test_a_damaged_cache_is_computed_again(train, trained, tmp_path, role):
    flags = {f"{role}_cache_dir": tmp_path / "cache", "max_steps": 2}
    method = "weighted" if role == "guide" else "cross"
    if role == "teacher":
        flags["teacher"] = trained("cross")
    first = train(method, tmp_path / "first", **flags)
    (file,) = (tmp_path / "cache").glob("*.npy")
    sound = file.read_bytes()
    file.write_bytes(sound[:200] + bytes(len(sound) - 200))
    assert largest_difference(first, train(method, tmp_path / "second", **flags)) == 0
    assert file.read_bytes() == sound
