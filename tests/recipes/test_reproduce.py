"""One command for each paper: its plan, its data and its page."""

import functools
import http.server
import io
import os
import subprocess
import sys
import tarfile
import threading

import pytest

from data_utils.arguments import DataArguments
from data_utils.loading import load_data
from recipes import paper_page, plan
from recipes.weighted import get_data
from tests.helpers import ROOT, as_flags, read_json, report, results, write_run


def reproduce(paper, folder, **variables):
    settings = {"PROFILE": "smoke", "DATA_DIR": "", "OUT": str(folder), "PYTHON": sys.executable, "SEEDS": "1"}
    command = [ROOT / "recipes/reproduce.sh", paper, "--use_cpu"]
    return subprocess.run(command, env=os.environ | settings | variables, capture_output=True, text=True)


def test_the_plan_has_the_steps_that_the_runs_then_take(methods, train, tmp_path):
    encoder, classifier = tmp_path / "encoder", tmp_path / "classifier"
    flags = {"use_cpu": True, "num_train_epochs": 3}
    changes = {"simcse": flags, "encoder": flags | {"model_name_or_path": encoder, "control": False}}
    lines = []
    for (method, own), folder in zip(changes.items(), (encoder, classifier), strict=True):
        script, settings = methods[method]
        lines.append(" ".join(["python", f"run_{script}.py", *as_flags({"output_dir": folder} | settings | own)]))
    runs = plan.read_runs("\n".join([*lines, lines[0], "python run_report.py out"]))
    before = plan.plan(runs)
    assert not encoder.exists()

    first = results(train("simcse", encoder, **changes["simcse"]))["train_steps"]
    midway = plan.plan(runs)
    second = results(train("encoder", classifier, **changes["encoder"]))["train_steps"]
    assert f"2 of 2 runs are still to do: {first + second} steps" in before
    assert f"1 of 2 runs are still to do: {second} steps" in midway
    assert plan.plan(runs) == "All 2 runs are finished."


def test_the_page_sets_the_paper_s_figure_beside_a_system_and_counts_an_ensemble_s_runs(tmp_path):
    answers = [(label, {"equivalent": 0.9, "not_equivalent": 0.1}) for label in ["equivalent"] * 3 + ["not_equivalent"]]
    runs = [
        write_run(tmp_path / f"mrpc-crobi-seed{seed}", answers, seed, "mrpc", "crobi", "equivalent") for seed in (1, 2)
    ]
    report(tmp_path / "reports" / "table-5", runs)
    lines = paper_page.page("crobi", "small", tmp_path / "reports", tmp_path).splitlines()
    system, ensemble = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "| crobi" in line)
    assert "## [table-5](reports/table-5/report.html)" in lines
    assert system == ["crobi ‡", "2", "75.00", "85.71", "89.09", "91.88", "Sentence-CROBI, Table 5"]
    assert ensemble[1:3] == ["2", "75.00"]


def test_the_page_follows_the_paper_s_order_and_sets_no_published_score_beside_few_labels(tmp_path):
    answers = [("positive", {"positive": 0.9, "negative": 0.1}), ("negative", {"positive": 0.2, "negative": 0.8})]
    run = write_run(tmp_path / "takeaway-aeda-seed1", answers, 1, "takeaway", "encoder", aeda=True)
    for name in ("few-labels", "tables"):
        report(tmp_path / "reports" / name, [run])
    opening, tables, few_labels = paper_page.page("contrast", "smoke", tmp_path / "reports", tmp_path).split("\n## ")
    assert "weighted contrast" in opening and "tiny random encoder" in opening
    assert tables.startswith("[Tables 3 to 5") and "AEDA, Table 4" in tables
    assert "100.00" in few_labels and "Table 4" not in few_labels and "‡" not in few_labels


def test_help_names_the_variables(tmp_path):
    done = reproduce("--help", tmp_path)
    assert done.returncode == 0
    assert "PROFILE" in done.stdout and "DRY_RUN" in done.stdout


def test_an_unknown_paper_is_refused(tmp_path):
    done = reproduce("bert", tmp_path)
    assert done.returncode == 2
    assert "crobi|iitk|contrast" in done.stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("paper", "table", "published"),
    [("crobi", "mrpc-systems", "89.09"), ("iitk", "simcse", "0.810"), ("contrast", "tables", "84.71")],
)
def test_a_paper_ends_in_a_page_with_its_figures_and_ours(tmp_path, paper, table, published):
    variables = {"LANGUAGES": "amh eng", "TASKS": "takeaway", "SYSTEMS": "crobi" if paper == "crobi" else ""}
    done = reproduce(paper, tmp_path, **variables)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.startswith("| run ")
    page = (tmp_path / f"{paper}.md").read_text("utf-8")
    ours = read_json(tmp_path / "reports" / table / "report.json")["tasks"][0]["systems"][0]["mean"]
    assert (f"{ours['spearman']:.3f}" if paper == "iitk" else f"{100 * ours['accuracy']:.2f}") in page
    assert published in page
    assert "runs are finished" in reproduce(paper, tmp_path, DRY_RUN="1", **variables).stdout


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A server on this machine with an archive of each source, in the publisher's layout."""
    reviews = [f"第{number}次点餐，味道不错" for number in range(40)]
    films = [f"id{row},user{row},{text},{row % 5 + 1},2020-01-01\n" for row, text in enumerate(reviews)]
    contents = {
        "takeaway": {
            "datasets/waimai_10k/waimai_10k.csv": "label,review\n"
            + "".join(f"{row % 2},{text}\n" for row, text in enumerate([*reviews, *reviews[:2], reviews[5]]))
        },
        "food": {"dianping.csv": "comment,sentiment\n" + "".join(f"{t},{n % 2}\n" for n, t in enumerate(reviews))},
        "film": {
            "data_all/a.csv": "".join(films[:20]),
            "data_all/b.csv": "".join([*films[20:], "id,user,没有打分,,2020-01-01\n"]),
            "other/c.csv": "id,user,不要读这个,5\n",
        },
    }
    for name, source in get_data.SOURCES.items():
        path = tmp_path / "site" / source.repository / "archive" / f"{source.commit}.tar.gz"
        path.parent.mkdir(parents=True)
        with tarfile.open(path, "w:gz") as archive:
            for file, text in contents[name].items():
                member = tarfile.TarInfo(f"repository-{source.commit}/{file}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        monkeypatch.setitem(get_data.SOURCES, name, source._replace(sizes=(100, 5, 10)))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(get_data, "GITHUB", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield reviews
        server.shutdown()


def test_the_stand_ins_are_split_without_repeats_conflicts_or_user_names(github, tmp_path):
    get_data.main([str(tmp_path / "data")])
    for task, left_out in (("takeaway", [github[5]]), ("food", []), ("film", [])):
        splits = load_data(DataArguments(task_name=task, data_dir=str(tmp_path / "data")), texts=1).splits
        assert [len(rows) for rows in splits.values()] == [25 - len(left_out), 5, 10]
        labels = {row["texts"][0]: row["label"] for rows in splits.values() for row in rows}
        assert sorted([*labels, *left_out]) == sorted(github)
    assert [labels[text] for text in github[:5]] == ["very_bad", "very_bad", "poor", "good", "very_good"]
    assert not [path for path in (tmp_path / "data").rglob("*.csv") if "user" in path.read_text("utf-8")]
