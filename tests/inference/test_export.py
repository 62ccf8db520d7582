import json
import shutil
import sys
from functools import cache
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, MPNetConfig

import pairlab
from modeling import CheckpointError
from pairlab.inference import export
from pairlab.inference.errors import InferenceError
from tests.conftest import TINY
from tests.doc_examples import python_blocks
from tests.helpers import ROOT, SAMPLES, command, python, read_json, table
from tests.modeling.test_unpadded import deberta_config
from tests.scripts.test_every_model import TEXTS, numbers

pytestmark = pytest.mark.slow

NEURAL = ["crobi", "cross", "deberta", "mpnet", "bi-scores", "encoder", "crnn", "lfcn", "regressor", "tsdae"]
# The tests of labelling also export few-shot models.
SLOW_TO_EXPORT = ["metric_mlp", "stack", "fewshot", "fewshot-tags"]
LONG = "Far longer than anything that the export has seen. " * 30


@pytest.fixture(scope="module")
def trained(trained, tiny, tmp_path_factory):
    """Also gives a random cross-encoder for each backbone that has relative positions."""
    configs = {"deberta": deberta_config(), "mpnet": MPNetConfig(vocab_size=1000, hidden_size=16, **TINY)}
    folders = {name: tmp_path_factory.mktemp(name) for name in configs}
    for name, config in configs.items():
        torch.manual_seed(0)
        AutoModelForSequenceClassification.from_config(config).save_pretrained(folders[name])
        AutoTokenizer.from_pretrained(tiny.roberta).save_pretrained(folders[name])
    return lambda method: folders.get(method) or trained(method)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    """The export of a method. Tracing takes long, so its int8 export starts from a copy of the same float32 graph."""
    write_graph, graphs = export._write_graph, {}

    def write_once(member, texts, path):
        if member.name not in graphs:
            graphs[member.name] = tmp_path_factory.mktemp("graph")
            write_graph(member, texts, graphs[member.name] / path.name)
        shutil.copytree(graphs[member.name], path.parent, dirs_exist_ok=True)

    @cache
    def folder(method, **flags):
        target = tmp_path_factory.mktemp(method) / "onnx"
        largest_file = 0 if method == "deberta" else export.LARGEST_FILE  # as if it were a large model
        with patch.multiple(export, _write_graph=write_once, LARGEST_FILE=largest_file):
            command("export", model_name_or_path=trained(method), output_dir=target, **flags)
        return target

    return folder


def files_with_paths(folder, *others):
    paths = [str(path).encode() for path in (ROOT, sys.prefix, "site-packages/", *others)]
    return [file.name for file in folder.rglob("*.*") if any(path in file.read_bytes() for path in paths)]


@pytest.mark.parametrize(
    "method", NEURAL + [pytest.param(name, marks=pytest.mark.exhaustive) for name in SLOW_TO_EXPORT]
)
def test_an_export_holds_no_path_of_this_machine(exported, tmp_path, method):
    assert files_with_paths(exported(method), tmp_path.parent) == []


@pytest.mark.parametrize(
    "method", NEURAL + [pytest.param(name, marks=pytest.mark.exhaustive) for name in SLOW_TO_EXPORT]
)
def test_the_export_answers_as_the_run_does_at_any_shape(trained, exported, method):
    original, graph = pairlab.load(trained(method)), pairlab.load(exported(method))
    examples = [(LONG, "."), (".", "."), *zip(TEXTS[:2], TEXTS[1::-1], strict=True)]
    examples = [example[: original.texts] for example in examples]
    expected = numbers(original.predict(examples))
    for batch_size in (1, 2, 32):
        np.testing.assert_allclose(numbers(graph.predict(examples, batch_size)), expected, atol=1e-4, rtol=1e-5)
    assert graph.rule == original.rule and not list(exported(method).glob("*.safetensors"))
    assert read_json(exported(method) / "export.json")["parity"]["fp32"]["rows"] >= 60


@pytest.mark.parametrize(("method", "first_token_products"), [("cross", 4), ("deberta", 4), ("mpnet", 0)])
def test_a_graph_multiplies_only_the_tokens_that_count(exported, method, first_token_products):
    model = onnx.load(exported(method) / "model.onnx")
    weights = {tensor.name for tensor in model.graph.initializer}
    products = [node for node in model.graph.node if node.op_type in ("Gemm", "MatMul") and node.input[1] in weights]
    names = [node.output[0] for node in products]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    batch = pairlab.load(exported(method)).members[0].model_inputs([(LONG, "."), (".", ".")])
    results = session.run(names, {node.name: batch[node.name] for node in session.get_inputs()})
    for_each_row = first_token_products + 2  # with the head's two; each of the two layers has six
    expected = [batch["attention_mask"].sum()] * (12 - first_token_products) + [2] * for_each_row
    assert [result[..., 0].size for result in results] == expected


def test_long_texts_come_in_smaller_batches(exported):
    sizes = []
    pairs = [(f"{number} {LONG}", ".") for number in range(20)] + [(str(number), ".") for number in range(50)]
    pairlab.load(exported("cross")).predict(pairs, progress=sizes.append)
    assert sizes == [8, 8, 8, 32, 14]


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_damaged_file_of_weights_is_refused(exported, tmp_path, damage):
    weights = shutil.copytree(exported("deberta"), tmp_path / "onnx") / "model.onnx.data"
    if damage == "missing":
        weights.unlink()
    else:
        weights.write_bytes(weights.read_bytes()[:-2000])
    with pytest.raises(CheckpointError, match="Export or copy it again"):
        pairlab.load(tmp_path / "onnx")


def test_int8_is_smaller_and_close_and_run_predict_takes_it(trained, exported, tmp_path):
    small = exported("crobi", int8=True)
    graphs = [onnx.load(folder / "model.onnx").graph for folder in (small, exported("crobi"))]
    ours, theirs = (sum(len(weight.raw_data) for weight in graph.initializer) for graph in graphs)
    assert ours < 0.45 * theirs and "MatMulInteger" in {node.op_type for node in graphs[0].node}
    command("predict", model_name_or_path=small, input_file=SAMPLES / "pairs_test.csv", output_file=tmp_path / "a.csv")
    rows = table(tmp_path / "a.csv")
    expected = pairlab.load(trained("crobi")).predict((row["sentence1"], row["sentence2"]) for row in rows)
    difference = max(abs(float(row["score"]) - one["score"]) for row, one in zip(rows, expected, strict=True))
    assert 0 < difference < 0.05
    assert read_json(small / "export.json")["parity"]["int8"]["largest_difference"] == pytest.approx(
        difference, abs=1e-5
    )


@pytest.mark.parametrize("method", ["crnn", "tsdae", "deberta", "mpnet"])
def test_other_kinds_of_graph_take_int8(exported, method):
    assert 0 < read_json(exported(method, int8=True) / "export.json")["parity"]["int8"]["largest_difference"] < 0.05


@pytest.mark.parametrize("method", ["crobi", "cross", "bi-scores", "encoder"])
def test_the_documented_example_runs_without_torch_or_pairlab(trained, exported, tmp_path, method):
    (code,) = python_blocks(ROOT / "docs/export.md")
    original = pairlab.load(trained(method))
    examples = [
        (LONG, "It opens at 9 am."),
        *((row["sentence1"], row["sentence2"]) for row in table(SAMPLES / "pairs_test.csv")),
    ]
    examples = [example if original.texts == 2 else example[0] for example in examples]
    barred = "import sys; sys.modules.update(dict.fromkeys(['torch', 'transformers', 'pairlab', 'modeling']))\n"
    if original.texts == 1:
        code = code[: code.index("print(")]
    (tmp_path / "example.py").write_text(f"{barred}{code}\nprint(json.dumps(predict({examples!r})))")
    found = json.loads(python("example.py", exported(method), cwd=tmp_path).stdout.splitlines()[-1])
    expected = original.predict(examples)
    if original.classes:
        assert [choice for choice, _ in found] == [one["prediction"] for one in expected]
        found = [list(probabilities.values()) for _, probabilities in found]
    np.testing.assert_allclose(found, numbers(expected), atol=1e-4, rtol=1e-5)


def test_a_graph_that_fails_the_check_is_not_written(trained, tmp_path, monkeypatch):
    forward = export.Graph.forward
    monkeypatch.setattr(export.Graph, "forward", lambda *inputs: tuple(one * 1.5 for one in forward(*inputs)))
    with pytest.raises(InferenceError, match="differs from PyTorch"):
        command("export", model_name_or_path=trained("crnn"), output_dir=tmp_path / "onnx")
    assert not list(tmp_path.iterdir())


def test_mistakes(trained, exported, tmp_path, monkeypatch):
    for model, target, message in (
        (trained("lexical"), tmp_path, "no network to export"),
        (trained("crobi"), trained("crobi"), "never overwritten"),
        (exported("crnn"), tmp_path, "one PyTorch model"),
    ):
        with pytest.raises(InferenceError, match=message):
            command("export", model_name_or_path=model, output_dir=target)
    with pytest.raises(CheckpointError, match="is an ONNX export"):
        command(
            "classification",
            model_name_or_path=exported("crnn"),
            test_file=SAMPLES / "reviews_en.csv",
            output_dir=tmp_path,
        )
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InferenceError, match=r"pairlab\[onnx\]"):
        pairlab.load(exported("crnn"))


@pytest.mark.parametrize("method", ["crobi", "bi-scores", "tsdae"])
def test_the_command_predicts_from_an_export_without_torch(trained, exported, tmp_path, method):
    barred = "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'pandas', 'modeling']))"
    code = f"{barred}; import pairlab.cli; pairlab.cli.main(); assert 'torch' not in sys.modules"
    files = ["--input_file", SAMPLES / "pairs_test.csv", "--output_file", tmp_path / "a.csv"]
    python("-c", code, "predict", "--model_name_or_path", exported(method), *files)
    rows = table(tmp_path / "a.csv")
    expected = pairlab.load(trained(method)).predict((row["sentence1"], row["sentence2"]) for row in rows)
    assert [float(row["score"]) for row in rows] == pytest.approx([one["score"] for one in expected], abs=1e-3)


def test_an_export_reads_texts_as_its_processor_does(exported):
    texts = ["", " ", LONG * 20, "Ünï ☕ <mask> </s>", *TEXTS]
    graph = pairlab.load(exported("tsdae", prompt="Query: "))
    plain = graph.members[0].model_inputs([(text,) for text in texts])
    for name, values in graph.processor(texts).items():
        np.testing.assert_array_equal(plain[name], values)
