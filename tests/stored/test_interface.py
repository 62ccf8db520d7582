"""A program that follows the docs of a release keeps working. If this fails, mend the code, not the fixture."""

import json
import lzma
import pkgutil

import pytest

from tests.stored import release

RELEASED = json.loads(lzma.decompress(release.INTERFACE_FILE.read_bytes()))
DOCUMENTED_NAMES = """
    pairlab:load pairlab:train_pairs pairlab:train_relatedness pairlab:train_classifier pairlab:pretrain
    pairlab:label pairlab:mine pairlab:Index pairlab:PairlabError pairlab.runtime:tune_process
    data_utils.arguments:DataArguments data_utils.loading:load_data
    data_utils.augmentation:augment data_utils.augmentation:positive
    data_utils.augmentation:hard_negative data_utils.augmentation:change_rates
    pairlab.evaluation.report.content:Options pairlab.evaluation.report.content:build_sections
    pairlab.evaluation.report.files:load_runs pairlab.evaluation.report.files:write_report
""".split()  # noqa: SIM905


@pytest.mark.parametrize("script", RELEASED["flags"])
def test_every_flag_is_parsed_as_it_was(stored, script):
    parser, _ = release.start(RELEASED["flags"][script]["command"])
    for words, value in RELEASED["flags"][script]["uses"]:
        expected = (
            [value] if words[0].replace("-", "_") == "__against_text_column" else value
        )  # which now takes several
        assert release.parsed_value(parser, words) == expected, words


@pytest.mark.parametrize("name", RELEASED["defaults"])
def test_every_default_is_what_it_was(stored, name):
    _, values = release.start(name)
    expected = dict(RELEASED["defaults"][name])
    for flag in ("max_seq_length", "bi_max_seq_length"):  # on a user's files, these follow the data
        expected.pop(flag, None)
    expected.pop("runs", None)  # the report's folders, which are no flag
    assert {flag: values.get(flag) for flag in expected} == expected


@pytest.mark.parametrize("path", DOCUMENTED_NAMES)
def test_every_name_that_the_docs_have_shown_can_be_imported(path):
    assert callable(pkgutil.resolve_name(path))
