import importlib
import shutil

import pytest

from tests.helpers import ROOT, SAMPLES, python

MOVED = ["cells", "delimited", "headers", "json_rows", "limits", "parquet", "sheets", "tables", "text_files", "writers"]

UNDER_ANOTHER_PARENT = """import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["data_utils", "modeling", "pairlab"]))  # importing any of them now fails
import parent.data
for module in pkgutil.walk_packages(parent.data.__path__, "parent.data."):
    importlib.import_module(module.name)
import parent.data.writers
from parent.data import limits
from parent.data.tables import read_table
print(parent.data.writers.__name__, limits.__name__, len(list(read_table(sys.argv[1]).records)))"""


@pytest.mark.parametrize("name", MOVED)
def test_an_old_path_gives_the_module_itself(name):
    assert importlib.import_module(f"data_utils.{name}") is importlib.import_module(f"data_utils.formats.{name}")


def test_the_package_works_alone_under_another_name(tmp_path):
    shutil.copytree(ROOT / "data_utils", tmp_path / "parent" / "data")
    printed = python("-c", UNDER_ANOTHER_PARENT, SAMPLES / "nli.csv", cwd=tmp_path).stdout
    assert printed.split() == ["parent.data.formats.writers", "parent.data.formats.limits", "60"]


def test_an_old_name_gives_the_renamed_function():
    from data_utils.headers import LOOKED_AT, header_place

    assert header_place([["Title"], ["text", "label"], ["a", "1"]]) == 1 and LOOKED_AT == 30
