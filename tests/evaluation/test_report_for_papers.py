"""What a report needs before it goes into a paper: other systems, named tasks, baselines, figures and LaTeX."""

import shutil
import subprocess

import pytest

from pairlab import PairlabError
from tests.helpers import report, weights, write_csv, write_run

LABELS = ["yes"] * 30 + ["no"] * 10


def answers(wrong):
    """Answers of which the first `wrong` are."""
    return [
        (label, {"yes": 0.8, "no": 0.2} if (label == "yes") == (row >= wrong) else {"yes": 0.3, "no": 0.7})
        for row, label in enumerate(LABELS)
    ]


@pytest.fixture
def runs(tmp_path):
    for seed in (1, 2):
        write_run(tmp_path / f"runs/rate=1_a-seed{seed}", answers(seed), seed, positive="yes", learning_rate=1)
    constant = [(label, {"yes": 0.9, "no": 0.1}) for label in LABELS]
    write_run(tmp_path / "runs/stuck-seed1", constant, positive="yes", learning_rate=2)
    return tmp_path / "runs"


def rival(path, predictions):
    return write_csv(path, [("ID", "Prediction"), *reversed(list(enumerate(predictions)))])


def test_another_system_is_joined_by_id_and_tested(runs, tmp_path):
    file = rival(tmp_path / "rival.csv", ["No"] * 4 + LABELS[4:])
    (task,) = report(tmp_path / "out", [runs], "--predictions", "rival", file, "--baseline", "rival")
    system = next(one for one in task["systems"] if one["name"] == "rival")
    assert (
        system["mean"]["accuracy"] == 0.9
        and system["interval"]["accuracy"][0] < 0.9 < system["interval"]["accuracy"][1]
    )
    assert {comparison["second"] for comparison in task["comparisons"]} == {"rival"}


@pytest.mark.parametrize(
    ("predictions", "message"), [(LABELS[1:], "no prediction for the id '39'"), (["maybe"] * 40, "Expected: yes, no")]
)
def test_predictions_that_do_not_fit_are_refused(runs, tmp_path, predictions, message):
    with pytest.raises(PairlabError, match=message):
        report(tmp_path / "out", [runs], "--predictions", "rival", rival(tmp_path / "rival.csv", predictions))


def test_own_data_sets_are_named_tasks(runs, tmp_path):
    other = write_run(tmp_path / "other/cross-seed1", answers(3)[20:], positive="yes")
    words = ["--task", "tickets", runs, "--task", "reviews", other]
    assert [(task["task"], task["rows"]) for task in report(tmp_path / "out", [], *words)] == [
        ("tickets", 40),
        ("reviews", 20),
    ]
    words += ["--predictions", "rival", rival(tmp_path / "rival.csv", LABELS)]
    with pytest.raises(PairlabError, match="Say which task"):
        report(tmp_path / "out", [], *words)
    assert report(tmp_path / "out", [], *words, "tickets")[0]["systems"][2]["mean"]["accuracy"] == 1


def test_the_tables_show_the_baseline_a_collapse_and_the_flags_that_differ(runs, tmp_path):
    report(tmp_path / "out", [runs])
    text = " ".join((tmp_path / "out/report.md").read_text("utf-8").split())
    assert "| majority class | | 75.00 |" in text and "| stuck ‡ |" in text
    assert "| system | learning_rate | " in text and "| stuck | 2 |" in text


def test_a_list_among_the_settings_is_written_as_on_the_command_line(tmp_path):
    long_path = "experiments/" * 5 + "teacher"
    for name, teachers in {"one": [long_path], "two": ["out/a", "out/b"]}.items():
        write_run(tmp_path / "runs" / name, answers(1), positive="yes", teacher=teachers)
    report(tmp_path / "out", [tmp_path / "runs"])
    text = " ".join((tmp_path / "out/report.md").read_text("utf-8").split())
    assert "| two | out/a out/b |" in text
    assert "| one | …eriments/experiments/experiments/teacher |" in text


def test_a_real_run_has_its_size_time_and_baselines(trained, tmp_path):
    (task,) = report(tmp_path, [trained("fewshot-tags")])
    (system,) = task["systems"]
    assert system["parameters"] == sum(tensor.numel() for tensor in weights(trained("fewshot-tags")).values())
    assert system["training_seconds"] > 0 and task["metrics"] == ["micro_f1", "macro_f1"]
    assert [baseline["name"] for baseline in task["baselines"]] == ["majority class", "character TF-IDF"]


def test_every_figure_is_a_pdf_and_an_svg_and_no_user_s_file_is_replaced(runs, tmp_path):
    report(tmp_path / "out", [runs])
    files = sorted((tmp_path / "out/figures").iterdir())
    assert [path.name for path in files] == [
        f"own-data-{name}.{kind}" for name in ("calibration", "scores") for kind in ("pdf", "svg")
    ]
    assert files[0].read_bytes().startswith(b"%PDF")
    files[0].write_text("mine")
    with pytest.raises(PairlabError, match="no report wrote it"):
        report(tmp_path / "out", [runs])


def test_latex_has_the_chosen_names_and_order_the_best_in_bold_and_true_minus_signs(runs, tmp_path):
    report(tmp_path, [runs], "--names", "stuck=Base 50%", "rate=1_a=Ours")
    text = (tmp_path / "report.tex").read_text("utf-8")
    assert text.index(r"Base 50\%") < text.index("Ours &") < text.index("Ours ensemble")
    assert r"96.25 & \,{\scriptsize$\pm$1.77}" in text and r"{\fontseries{b}\selectfont 97.50}" in text
    assert (
        "$-$21.25" in text and r"\label{tab:own-data-scores}" in text and r"\caption{own data: test, 40 rows.}" in text
    )
    with pytest.raises(PairlabError, match="the systems are"):
        report(tmp_path, [runs], "--names", "absent=x")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles(runs, tmp_path):
    report(tmp_path, [runs], "--names", r"stuck=\input{x} & [a_b]^~")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(preamble + r"\begin{document}\input{report}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, capture_output=True)
