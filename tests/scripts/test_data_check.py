import pytest

from tests.helpers import DATA, command, needs_data, read_json, run, write_csv

HEADER = ("text1", "text2", "label")


def test_each_finding_has_its_lines_and_nothing_is_trained(tiny, tmp_path, capsys):
    train = [("a", "b", "yes"), ("c", "d", "no"), ("a", "b", "no"), ("e", "the " * 40, "no"), ("ሰላም ዓለም", "f", "no")]
    test = [("g", "h", "no"), ("d", "c", "no"), ("e", "i", "yes"), ("j", "k", "no")]
    flags = {
        f"{split}_file": write_csv(tmp_path / f"{split}.csv", [HEADER, *rows])
        for split, rows in (("train", train), ("test", test))
    }
    flags |= {"model": "cross", "model_name_or_path": tiny.bert, "max_seq_length": 20, "validation_fraction": 0}
    run("glue_pairs", tmp_path / "out", check_data=True, **flags)
    assert capsys.readouterr().out.splitlines() == [
        "train: 5 rows, 'no' 80%, 'yes' 20%",
        "  2 of 5 rows repeat the texts of another with a different label (40.0%; line 2, 4)",
        "  1 of 5 rows are cut (20.0%; line 5)",
        "  2 of 42 tokens are unknown (4.8%; line 6)",
        "test: 4 rows, 'no' 75%, 'yes' 25%",
        "  2 of 4 rows have a text that is also in train (50.0%; line 3, 4)",
        "  1 of 4 rows are in train whole (25.0%; line 3)",
    ]
    assert not (tmp_path / "out").exists()
    stored = read_json(run("glue_pairs", tmp_path / "out", **flags) / "data_check.json")
    assert stored["train"]["conflicts"]["lines"] == [2, 4] and stored["test"]["classes"]["yes"]["lines"] == [4]


@pytest.mark.parametrize("method", ["encoder", "crnn", "stack", "lexical", "simcse"])
def test_every_script_checks(train, trained, tmp_path, capsys, method):
    assert read_json(trained(method) / "data_check.json")["train"]["rows"] > 0
    capsys.readouterr()
    train(method, tmp_path / "out", check_data=True)
    assert capsys.readouterr().out.startswith("train: ") and not (tmp_path / "out").exists()


@needs_data
def test_it_finds_that_most_hausa_test_pairs_share_a_sentence_with_train(capsys):
    command("str", model="lexical", track="a", language="hau", data_dir=DATA, check_data=True)
    assert "503 of 603 rows have a text that is also in train (83.4%" in capsys.readouterr().out
