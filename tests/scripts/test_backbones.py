"""Each backbone works with each method, or is refused before training, as docs/backbones.md says."""

import pytest

from tests.modeling.tiny_backbones import BACKBONES
from tests.scripts.backbone_matrix import METHODS, PAGE, TABLE, markdown, run_matrix

pytestmark = pytest.mark.exhaustive


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    return run_matrix(tmp_path_factory.mktemp("matrix"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_run_reloads_with_its_own_answers_or_is_refused(cells, backbone, method):
    cells[backbone, method].check()


def test_the_docs_show_the_matrix(cells):
    assert TABLE.search(PAGE.read_text("utf-8"))[0] == markdown(cells), "run: python -m tests.scripts.backbone_matrix"


def test_every_method_with_a_backbone_is_in_the_matrix(methods):
    with_backbone = {name.partition("-")[0] for name, (_, flags) in methods.items() if flags["model_name_or_path"]}
    assert with_backbone == set(METHODS)
