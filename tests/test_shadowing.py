"""pairlab beside a user's own modeling.py or data_utils.py. test_installed.py trains there, from a wheel."""

import pytest

from tests.helpers import ROOT, python

CHECK = """
import pairlab
from pairlab.tasks.pairs.setup import DataArguments
import data_utils
print(getattr(data_utils, "OWNER", "pairlab"))
try:
    DataArguments(validation_fraction=2)
except pairlab.PairlabError as error:
    print(type(error).__module__)
"""


@pytest.mark.parametrize("first", ["", "import data_utils", "import pairlab, os; os.chdir('..'); os.chdir('work')"])
def test_each_side_gets_its_own_module_in_any_order(tmp_path, first):
    (work := tmp_path / "work").mkdir()
    (work / "data_utils.py").write_text("OWNER = 'user'")
    printed = python("-c", first + CHECK, cwd=work, PYTHONPATH=ROOT).stdout
    assert printed.split() == ["user", "pairlab._data_utils.errors"]


def test_where_nothing_shadows_them_our_packages_keep_their_names(tmp_path):
    assert python("-c", CHECK, cwd=tmp_path, PYTHONPATH=ROOT).stdout.split() == ["pairlab", "data_utils.errors"]
