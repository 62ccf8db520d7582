import json
import shutil

import numpy as np
import pytest
from scipy.stats import spearmanr, wilcoxon

from pairlab.errors import PairlabError, RunError
from pairlab.runs.files import read_predictions
from tests.helpers import ROOT, python, read_json, report, results, write_run

NO, YES = "not_equivalent", "equivalent"


def guess(probability):
    return {NO: 1 - probability, YES: probability}


def noisy(seed, skill, rows=300):
    """Answers that lean towards the label by `skill`."""
    noise = np.random.default_rng([seed, round(100 * skill)]).normal(size=rows)
    return [((NO, YES)[n % 2], guess(1 / (1 + np.exp(skill * (1 - n % 2 * 2) + noise[n])))) for n in range(rows)]


def sweep(folder, name, skill, seeds=(1, 2, 3), **options):
    options = {"task": "mrpc", "positive": YES, "learning_rate": skill} | options
    return [write_run(folder / f"mrpc-{name}-seed{seed}", noisy(seed, skill), seed, **options) for seed in seeds]


def systems(task):
    return {system["name"]: system for system in task["systems"]}


def accuracy(folder):
    return np.mean([one["label"] == one["prediction"] for one in read_predictions(folder, "test")])


def test_the_paper_s_confusion_matrix_gives_the_paper_s_scores(tmp_path, capsys):
    cells = {(YES, 0.9): 1081, (YES, 0.1): 66, (NO, 0.9): 88, (NO, 0.1): 490}
    answers = [(label, guess(probability)) for (label, probability), count in cells.items() for _ in range(count)]
    run = write_run(tmp_path / "crobi", answers, task="mrpc", method="crobi", positive=YES)
    (task,) = report(tmp_path / "report", [run])
    assert task["classes"] == [YES, NO] and task["systems"][0]["runs"][0]["confusion"] == [[1081, 66], [88, 490]]
    assert "| 91.07    | 93.35 | 89.09 / 91.88 (Sentence-CROBI, Table 5) |" in (printed := capsys.readouterr().out)
    assert (tmp_path / "report/report.md").read_text() == printed
    assert r"crobi & 1 & & {\fontseries{b}\selectfont 91.07} &" in (tmp_path / "report/report.tex").read_text()


def test_a_parent_folder_gives_means_over_seeds_and_tests_between_systems(tmp_path, capsys):
    good, poor, alike = (sweep(tmp_path, *system) for system in (("good", 1.5), ("poor", 0.5), ("alike", 1.49)))
    for _ in range(2):  # the second report must not take the first one's ensembles for runs
        (task,) = report(tmp_path / "report", [tmp_path, good[0]])
        assert list(systems(task)) == [
            f"{name}{end}" for end in ("", " ensemble") for name in ("alike", "good", "poor")
        ]
    scores = [accuracy(folder) for folder in good]
    assert systems(task)["good"]["mean"]["accuracy"] == pytest.approx(np.mean(scores))
    assert systems(task)["good"]["deviation"]["accuracy"] == pytest.approx(np.std(scores, ddof=1))
    same, _, clear = task["comparisons"]
    assert (same["better"], clear["better"]) == (None, "good")
    assert clear["bootstrap"]["low"] < clear["difference"] < clear["bootstrap"]["high"]
    assert clear["wilcoxon"]["p"] == wilcoxon(scores, [accuracy(folder) for folder in poor]).pvalue == 0.25
    assert clear["wilcoxon"]["p_holm"] == 0.75 and clear["mcnemar"]["p"] < clear["mcnemar"]["p_holm"] < 0.001
    gain = clear["mcnemar"]["only_first_right"] - clear["mcnemar"]["only_second_right"]
    assert gain / 300 == pytest.approx(scores[0] - accuracy(poor[0]))
    assert "with 3, Wilcoxon's p cannot fall below 0.25" in capsys.readouterr().out and alike


def test_a_report_that_lies_among_the_runs_hides_none_of_them(tmp_path):
    sweep(tmp_path / "runs", "cross", 1)
    assert report(tmp_path / "runs", [tmp_path])[0]["rows"] == 300
    assert [len(system["runs"]) for system in report(tmp_path / "other", [tmp_path])[0]["systems"]] == [3, 1]


def test_six_seeds_are_enough(tmp_path, capsys):
    runs = sweep(tmp_path, "good", 2, range(6)) + sweep(tmp_path, "poor", 0.5, range(6))
    assert report(tmp_path / "report", runs)[0]["comparisons"][0]["wilcoxon"]["p_holm"] == 2 / 2**6
    assert "Too few seeds" not in capsys.readouterr().out


def test_an_ensemble_is_the_mean_probability_joined_by_id_and_class_name(tmp_path):
    runs = [
        write_run(tmp_path / f"seed{n}", [(YES, guess(p)), (NO, guess(0.2))], n) for n, p in enumerate((0.4, 0.4, 0.97))
    ]
    turned = [
        one | {"probabilities": dict(reversed(one["probabilities"].items()))}
        for one in read_predictions(runs[2], "test")
    ]
    write_run(runs[2], turned[::-1], 2)
    report(tmp_path / "report", runs)
    (ensemble,) = (tmp_path / "report/ensembles").iterdir()
    first, second = read_predictions(ensemble, "test")
    assert (first["prediction"], first["probabilities"][YES]) == (YES, pytest.approx(0.59))  # a vote would say no
    assert second["probabilities"][YES] == pytest.approx(0.2) and results(ensemble)["test_accuracy"] == 1
    assert [(ensemble / one["path"]).resolve() for one in read_json(ensemble / "run.json")["members"]] == runs
    assert report(tmp_path / "again", [ensemble, runs[0]])[0]["comparisons"][0]["difference"] == 0.5


def test_a_named_ensemble_and_a_baseline(tmp_path):
    direct = sweep(tmp_path, "crobi", 1, method="crobi")
    after = sweep(tmp_path, "crobi-after-mnli", 1.1, [1], method="crobi", intermediate_tasks=["mnli"])
    flags = ("--ensemble", "all", "mrpc-crobi-seed*", after[0], "--baseline", "crobi", "--metric", "f1")
    (task,) = report(tmp_path / "report", [*direct, *after, *sweep(tmp_path, "cross", 0.9, [1])], *flags)
    assert systems(task)["all"]["members"] == 4 and systems(task)["all"]["published"]["scores"]["f1"] == 0.9335
    assert systems(task)["crobi ensemble"]["published"] is systems(task)["cross"]["published"] is None
    assert [test["second"] for test in task["comparisons"]] == ["crobi"] * 4 and task["metrics"][0] == "f1"


def test_runs_are_one_system_only_if_nothing_but_the_seed_differs(tmp_path):
    def run(name, seed, **arguments):
        return write_run(tmp_path / name, noisy(seed, 1, 20), seed, output_dir=name, logging_steps=seed, **arguments)

    runs = [run("x/1", 1, rate=1), run("x/2", 2, rate=1), run("a/y-seed1", 1, rate=2), run("b/y-seed2", 2, rate=3)]
    (task,) = report(tmp_path / "report", [*runs, run("copy/x/1", 1, rate=1)])
    found = {name: len(system["runs"]) for name, system in systems(task).items()}
    assert found == {"x": 2, "y (rate 2)": 1, "y (rate 3)": 1, "x #2": 1, "x ensemble": 1}


def test_scores_are_averaged_by_language_and_the_ensemble_takes_the_mean_score(tmp_path):
    generator, languages = np.random.default_rng(0), ["eng"] * 40 + ["hau"] * 20
    labels, guesses = generator.random(60), generator.random((2, 60))
    for seed in (0, 1):
        rows = zip(languages, labels, labels + guesses[seed], strict=True)
        records = [
            {"id": str(n), "texts": ["a", "b"], "language": language, "label": label, "prediction": score}
            for n, (language, label, score) in enumerate(rows)
        ]
        write_run(tmp_path / "runs" / f"stack-seed{seed}", records, seed, task="semrel-a", method="stack")
    (task,) = report(tmp_path / "report", [tmp_path / "runs"])
    mean, ensemble = labels + guesses.mean(0), systems(task)["stack ensemble"]
    expected = [spearmanr(labels[part], mean[part]).statistic for part in (slice(40), slice(40, 60))]
    assert [ensemble["mean"][f"spearman{end}"] for end in ("/eng", "/hau", "")] == pytest.approx(
        [*expected, np.mean(expected)]
    )
    assert systems(task)["stack"]["published"]["scores"] == {"spearman": pytest.approx((0.81 + 0.22) / 2)}


def test_constant_scores_are_called_undefined(tmp_path, capsys):
    flat, rising = (
        write_run(tmp_path / str(slope), [(n, slope * n + 0.1) for n in range(9)], slope=slope) for slope in (0, 1)
    )
    (task,) = report(tmp_path / "report", [flat, rising])
    assert task["systems"][0]["mean"]["spearman"] is task["comparisons"][0]["better"] is None
    assert "undefined where predictions or labels are all equal" in capsys.readouterr().out


def test_real_runs_get_their_own_scores_without_their_weights(trained, tmp_path, caplog):
    for method in ("crobi", "bi", "encoder", "stack"):
        shutil.copytree(trained(method), run := tmp_path / method, ignore=shutil.ignore_patterns("*.safetensors"))
        (task,) = report(tmp_path / "report", [run, trained("simcse")])
        ours = {name: value for name, value in task["systems"][0]["mean"].items() if not name.startswith("validation")}
        assert ours == pytest.approx({name: results(run)[f"test_{name}"] for name in ours})
    assert f"Leaving out {trained('simcse')}" in caplog.text


def test_stand_in_data_is_marked(tmp_path, capsys):
    (run,) = sweep(tmp_path, "cross", 1, [1])
    data = {"train": {"official_size": True, "sampled": True}, "test": {"official_size": True}}
    (run / "run.json").write_text(json.dumps(read_json(run / "run.json") | {"data": data}))
    report(tmp_path / "report", [run])
    assert "| cross † " in (printed := capsys.readouterr().out) and "official one (train)" in printed


def test_names_stay_text_in_markdown_and_latex(tmp_path):
    report(tmp_path / "report", sweep(tmp_path, r"a|b_&<i>$\input{x}%", 1, [1]))
    assert r"| a\|b\_&\<i>\$\\input{x}% |" in (tmp_path / "report/report.md").read_text()
    escaped = r"a\textbar{}b\_\&\textless{}i\textgreater{}\$\textbackslash{}input\{x\}\% & 1"
    assert escaped in (tmp_path / "report/report.tex").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "different test ids: 300 and 299 rows, and only one of them has '0'"),
        (lambda rows: [rows[0] | {"texts": ["x", "y"]}, *rows[1:]], "different test data: id '0' has other texts"),
        (lambda rows: [rows[0] | {"label": YES}, *rows[1:]], "different test data: id '0' has another label"),
        (
            lambda rows: [one | {"probabilities": one["probabilities"] | {"x": 0}} for one in rows],
            "different label sets",
        ),
    ],
)
def test_runs_that_answer_different_questions_are_refused_by_name(tmp_path, change, message):
    first, second = sweep(tmp_path, "cross", 1, [1, 2])
    write_run(second, change(read_predictions(second, "test")), 2, "mrpc", positive=YES)
    with pytest.raises(RunError) as error:
        report(tmp_path / "report", [tmp_path])
    assert f"{first} and {second} have {message}" in str(error.value) and not (tmp_path / "report").exists()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", lambda text: text[:-9], "Cannot read .*run.json"),
        ("run.json", lambda text: text.replace(": 1,", ": 2,", 1), "format_version 2"),
        ("run.json", lambda text: "[]", "Cannot read .*run.json"),
        ("predictions_test.jsonl", lambda text: text[:-9], "Cannot read .*predictions_test"),
        ("predictions_test.jsonl", lambda text: text + text, "the id '0' is repeated"),
        ("predictions_test.jsonl", lambda text: text + "{}", "line 301 lacks"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, name, change, message):
    (run,) = sweep(tmp_path, "cross", 1, [1])
    (run / name).write_text(change((run / name).read_text()))
    with pytest.raises(RunError, match=message):
        report(tmp_path / "report", [run])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--baseline", "nobody"], "one of the systems: cross, cross ensemble"),
        (["--ensemble", "x", "nothing*"], "matches none"),
        (["--ensemble", "x", "*seed1"], "at least two runs"),
        (["--metric", "spearman"], "fits none"),
        (["--split", "validation"], "None of the runs has labelled validation"),
    ],
)
def test_mistaken_flags(tmp_path, flags, message):
    with pytest.raises(RunError, match=message):
        report(tmp_path / "report", sweep(tmp_path, "cross", 1), *flags)


def test_flags_come_from_a_config_file_and_runs_may_follow_a_flag(tmp_path):
    first, second, third = sweep(tmp_path / "runs", "cross", 1)
    config = tmp_path / "report.yaml"
    config.write_text("metric: f1\nensemble: [[early, '*seed[12]'], [late, '*seed[23]']]\nnames: [cross=ours]\n")
    (task,) = report(tmp_path / "report", [first, second], "--config", config, third)
    assert list(systems(task)) == ["ours", "ours ensemble", "early", "late"]
    assert task["metrics"][0] == "f1"
    with pytest.raises(PairlabError, match="Unknown flag --basline. Did you mean --baseline"):
        report(tmp_path / "report", [first], "--basline", "cross")


def test_the_script_needs_no_torch_and_says_what_it_leaves_out(tmp_path):
    sweep(tmp_path / "runs", "cross", 1, [1, 2])[1].joinpath("run.json").rename(
        tmp_path / "runs/mrpc-cross-seed2/run_started.json"
    )
    (tmp_path / "torch.py").write_text("raise ImportError")
    done = python(ROOT / "run_report.py", "runs", cwd=tmp_path, PYTHONPATH=tmp_path)
    assert "mrpc-cross-seed2: it has not finished" in done.stderr and done.stdout.startswith("## mrpc: test, 300 rows")
    failed = python(ROOT / "run_report.py", "nowhere", cwd=tmp_path, check=False)
    assert failed.returncode == 2 and failed.stderr.startswith("error: There is no folder nowhere")


@pytest.mark.parametrize(
    "name", ["report.tex", "report.md", "report.html", "report.json", "ensembles/mrpc-cross/README.md"]
)
def test_a_file_that_no_report_wrote_is_never_replaced(tmp_path, name):
    runs = sweep(tmp_path / "runs", "cross", 1, [1, 2])
    own = tmp_path / "paper" / name
    own.parent.mkdir(parents=True)
    own.write_text("## My own\n")
    with pytest.raises(RunError, match=f"{name} exists, and no report wrote it"):
        report(tmp_path / "paper", runs)
    assert [path for path in (tmp_path / "paper").rglob("*") if path.is_file()] == [own]
    assert own.read_text() == "## My own\n"
