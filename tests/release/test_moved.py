import importlib
import pkgutil
import sys

import pytest

from pairlab import moved


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A package `shop`, after a reorganisation."""
    (tmp_path / "shop" / "jobs").mkdir(parents=True)
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/jobs/__init__.py").touch()
    (tmp_path / "shop/jobs/pairs.py").write_text("def train(): ...\ndef predict(): ...\n")
    (tmp_path / "shop/kept.py").write_text("SIZE = 3\n")
    monkeypatch.syspath_prepend(tmp_path)
    modules = {"shop.old": "shop.jobs", "shop.old.pairs": "shop.jobs.pairs", "shop.split": "shop.jobs.pairs"}
    names = {"shop.kept": {"fit": "shop.jobs.pairs:train"}, "shop.split": {"LENGTH": "shop.kept:SIZE"}}
    monkeypatch.setattr(moved, "MODULES", modules)
    monkeypatch.setattr(moved, "NAMES", names)
    yield importlib.import_module("shop.jobs.pairs")
    for name in list(sys.modules):
        if name.partition(".")[0] == "shop":
            del sys.modules[name]


def test_a_moved_module_is_the_same_module(package):
    assert importlib.import_module("shop.old.pairs") is package
    assert package.__name__ == package.__spec__.name == "shop.jobs.pairs"


def test_a_name_is_found_in_the_module_that_it_left(package):
    from shop import kept

    assert (kept.fit, kept.SIZE) == (package.train, 3)
    assert not hasattr(kept, "never_there")


def test_a_module_that_was_split_has_all_its_names(package):
    from shop.split import LENGTH, predict

    assert (LENGTH, predict) == (3, package.predict)


def test_every_entry_leads_somewhere():
    for old_path in moved.MODULES:
        assert importlib.import_module(old_path)
    for old_path, names in moved.NAMES.items():
        for old_name, new_path in names.items():
            assert getattr(importlib.import_module(old_path), old_name) is pkgutil.resolve_name(new_path)
