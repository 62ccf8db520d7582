"""The GPU race, with tiny encoders on a CPU. CUDA graphs have a stand-in, which overwrites its outputs as they do."""

import shutil
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import TrainingArguments

from recipes.gpu import candidates, entrant, race
from recipes.gpu.candidates import CANDIDATES, STOCK
from recipes.gpu.paper_runs import BASE, LARGE, PAPER_RUNS
from tests.devices.pretend_device import pretend_device
from tests.helpers import read_json, sample_rows, write_csv

pytestmark = pytest.mark.slow

exhaustive = pytest.mark.exhaustive


class Capturing(TorchDispatchMode):
    """Refuses what a capture does: reading a value on the host, and making a tensor from the host's data."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function.overloadpacket.__name__ not in ("_local_scalar_dense", "nonzero", "lift_fresh")
        return function(*args, **kwargs or {})


def pretend_graph(module, sample_args, allow_unused_input):
    """As `torch.cuda.make_graphed_callables`: inputs, loss and gradients each have one place in memory."""
    (inputs,), weights = sample_args, list(module.parameters())
    loss, gradients = torch.zeros(()), [torch.zeros_like(weight) for weight in weights]

    class Replay(torch.autograd.Function):
        @staticmethod
        def forward(ctx, batch, *weights):
            for place, values in zip(inputs.values(), batch.values(), strict=True):
                assert place.shape == values.shape
                place.copy_(values)
            with torch.enable_grad():
                ctx.loss = module(inputs)
            return loss.copy_(ctx.loss).detach()

        @staticmethod
        def backward(ctx, gradient):
            for place, values in zip(gradients, torch.autograd.grad(ctx.loss, weights, gradient), strict=True):
                place.copy_(values)
            return None, *(place.detach() for place in gradients)

    return lambda batch: Replay.apply(batch, *weights)


@pytest.fixture(autouse=True)
def without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "make_graphed_callables", pretend_graph)
    monkeypatch.setattr(candidates, "BACKEND", lambda graph, inputs, **options: graph.forward)
    with torch._dynamo.config.patch(specialize_float=False):  # compiling sets it for the whole process
        yield


@pytest.fixture(scope="module")
def inputs(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("race")
    shutil.copytree(tiny.roberta, folder / LARGE)
    shutil.copytree(tiny.bert, folder / BASE)
    rows = [(row["sentence1"], row["sentence2"], n % 2) for n, row in enumerate(sample_rows("pairs_train.csv")[:200])]
    (folder / "data/mrpc").mkdir(parents=True)
    for split in ("train", "dev", "test"):
        write_csv(folder / f"data/mrpc/{split}.csv", [("sentence1", "sentence2", "label"), *rows])
    return folder


@pytest.fixture(scope="module")
def stock(inputs, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        return {"check": entrant.check_candidate(CANDIDATES[STOCK], inputs, str(tmp_path_factory.mktemp("stock")))}


def compared(candidate, inputs, stock, scratch):
    return race.against_stock({"check": entrant.check_candidate(candidate, inputs, str(scratch))}, stock)


@pytest.mark.parametrize(
    "name", [name if name != "compile" else pytest.param(name, marks=exhaustive) for name in list(CANDIDATES)[1:]]
)
def test_a_candidate_trains_as_the_stock_trainer_does(inputs, stock, tmp_path, name):
    torch.compiler.reset()
    entrant.counters.clear()
    assert max(compared(CANDIDATES[name], inputs, stock, tmp_path)["errors"].values()) < 1e-4
    figures = entrant.compiler_figures()
    assert (figures["compiled_graphs"], figures["graph_breaks"]) == (2 * CANDIDATES[name].compiles, 0)


def test_the_check_notices_gradients_that_a_graph_overwrites(inputs, stock, tmp_path):
    def careless(*arguments):
        model = candidates.captured(*arguments)
        model.weights = []
        return model

    assert not compared(replace(CANDIDATES["graphs"], prepare=careless), inputs, stock, tmp_path)["agrees"]


def test_a_captured_pass_never_waits_for_the_host(inputs, tmp_path, monkeypatch):
    shapes = []

    def capture(module, sample_args, allow_unused_input):
        shapes.append(sample_args[0]["input_ids"].size(1))
        with Capturing():
            module(*sample_args).backward()

    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    rows = entrant.read_pairs(inputs)
    entrant.make_trainer(CANDIDATES["graphs"], *entrant.build_model(inputs), rows, output_dir=tmp_path, use_cpu=True)
    assert tuple(shapes) == candidates.PAIR_BUCKETS


def test_the_unpadded_layers_keep_to_the_device(inputs, tmp_path):
    flags = {"output_dir": tmp_path, "use_cpu": True, "max_steps": 1, "max_grad_norm": 0, "save_strategy": "no"}
    candidate = replace(CANDIDATES["unpadded"], optim="sgd")
    with pretend_device("cuda") as device:
        entrant.make_trainer(candidate, *entrant.build_model(inputs), entrant.read_pairs(inputs), **flags).train()
    assert device.layers_run > 0
    assert device.violations == set()


def test_both_trainers_have_the_fused_optimizer_by_default(tmp_path):
    assert (
        TrainingArguments(tmp_path, use_cpu=True).optim == entrant.RunArguments(tmp_path).optim == "adamw_torch_fused"
    )


@pytest.mark.parametrize(
    "name",
    ["graphs", *(name if name == "iitk-simcse" else pytest.param(name, marks=exhaustive) for name in PAPER_RUNS)],
)
def test_figures_are_noted_after_each_round(inputs, tmp_path, monkeypatch, name):
    monkeypatch.setattr("recipes.gpu.paper_runs.REVIEWS", 16)
    notes = []
    if name in PAPER_RUNS:
        for flag, small in (("num_layers", 1), ("max_seq_length", 32)):
            monkeypatch.setitem(PAPER_RUNS[name].flags, flag, small)
        entrant.time_paper_run(name, inputs, 1, str(tmp_path), notes.append)
    else:
        entrant.time_candidate(CANDIDATES[name], inputs, 1, str(tmp_path), notes.append)
    assert list(notes[0]) == ["warm_up_seconds"]
    assert [len(note["rounds"]) for note in notes[1:]] == [1, 2, 3]


def test_entrants_that_overrun_are_ended_and_the_race_goes_on(inputs, tmp_path):
    race.main([str(tmp_path / "race.json"), "--inputs", str(inputs), "--minutes", "0.01"])
    outcomes = [own["outcome"] for own in read_json(tmp_path / "race.json")["entrants"].values()]
    assert (outcomes[0], outcomes[-1], len(outcomes)) == ("out of time", "not started", len(CANDIDATES | PAPER_RUNS))


@exhaustive
def test_the_race_survives_a_candidate_that_fails(inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # so that capturing fails
    only = ["--only", STOCK, "graphs", "unpadded"]
    race.main([str(tmp_path / "race.json"), "--inputs", str(inputs), "--steps", "1", "--minutes", "30", *only])
    entrants = read_json(tmp_path / "race.json")["entrants"]
    assert [own["outcome"] for own in entrants.values()] == ["finished", "failed", "finished"]
    assert any("make_graphed_callables" in line for line in entrants["graphs"]["last_lines"])
    assert entrants["unpadded"]["agrees"]
    assert entrants["unpadded"]["ratio"] > 0
