"""The manual's commands parse, its Python examples run, and its links lead somewhere."""

import importlib
import re
import shlex
import shutil

import pytest
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import pairlab
from tests.doc_examples import python_blocks, run_page
from tests.helpers import ROOT, SAMPLES, parse_only, python, sample_rows, write_csv

PAGES = [ROOT / "README.md", ROOT / "recipes/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOK = ROOT / "docs/quickstart.ipynb"
# The examples of these pages run in the tests of what they describe, which also check their answers.
TESTED_ELSEWHERE = ("export.md", "models.md", "extending.md")
NLI_MODEL = "cross-encoder/nli-deberta-v3-small"
ENCODERS = (
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-mpnet-base-v2",
)
COMMAND = re.compile(r"^(?:pairlab (?P<name>[a-z-]+)|(?:python|accelerate launch) run_(?P<script>\w+)\.py) (.*)$", re.M)
COMMANDS = [
    ((found["script"] or found["name"]).replace("-", "_"), found[3])
    for page in PAGES
    for block in page.read_text("utf-8").split("```")[1::2]
    if page.name != "extending.md"  # its command names a method that it adds
    for found in COMMAND.finditer(block)
]


@pytest.mark.parametrize(("script", "flags"), [one for one in COMMANDS if one[0] != "report"])
def test_a_command_parses(script, flags):
    parse_only(importlib.import_module(f"run_{script}"), shlex.split(flags, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / file if file else page).exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@pytest.fixture
def workplace(tiny, trained, tmp_path):
    """A folder with all that the examples name. A tiny model in a folder of a Hub model's name takes its place."""
    folder = tmp_path / "workplace"
    for name in ENCODERS:
        shutil.copytree(tiny.bert, folder / name)
    labels = dict(enumerate(["contradiction", "entailment", "neutral"]))
    AutoModelForSequenceClassification.from_pretrained(tiny.bert, id2label=labels).save_pretrained(folder / NLI_MODEL)
    AutoTokenizer.from_pretrained(tiny.bert).save_pretrained(folder / NLI_MODEL)
    for name in ("mine", "mrpc", "crobi"):
        shutil.copytree(trained("crobi"), folder / "out" / name)

    shutil.copy(SAMPLES / "pairs_test.csv", folder / "pairs.csv")
    reviews = [(row["text"], row["label"]) for row in sample_rows("reviews_en.csv")[:32]]
    write_csv(folder / "reviews.csv", [("text", "label"), *reviews])
    pairs = enumerate(sample_rows("pairs_test.csv")[:20])
    rows = [(f"T-{number}", row["sentence1"], row["sentence2"]) for number, row in pairs]
    tickets = write_csv(folder / "tickets.csv", [("id", "title", "body"), *rows])
    pairlab.Index.build(tickets, folder / "ticket-index", id_column="id", bi_model_name_or_path=tiny.bert, max_vetoed=0)
    return folder


@pytest.mark.slow
def test_the_python_examples_run(workplace, tmp_path):
    """They get a process and a cache of their own, since remote code registers its classes with transformers."""
    pages = [page for page in (*PAGES, NOTEBOOK) if python_blocks(page) and page.name not in TESTED_ELSEWHERE]
    offline = {"HF_HOME": tmp_path / "cache", "HF_HUB_OFFLINE": 1, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": 1}
    python("-m", "tests.doc_examples", workplace, *pages, **offline)
    assert list(tmp_path.glob("page-*/out/report/report.html"))


@pytest.mark.network
def test_the_notebook_answers_well_with_its_real_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_page(NOTEBOOK, {})
    assert names["run"].results["test_accuracy"] > max(0.75, names["run"].results["test_tfidf_accuracy"])
    assert list(names["answers"]["prediction"]) == ["positive", "negative"]
