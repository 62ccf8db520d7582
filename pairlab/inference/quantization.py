"""An ONNX graph in 8 bits.

onnxruntime rounds a whole tensor on one scale, but in a Transformer a few channels, tokens and words are thirty
times the rest. So the graph is first rewritten into an equal one without them.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.helper import make_empty_tensor_value_info, make_node
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.onnx_model import ONNXModel

Peaks = Mapping[str, np.ndarray]
FLOAT = onnx.TensorProto.FLOAT
NARROWEST_TABLE = 16  # below this, a scale for each row saves little


def _matrices(graph: Any) -> dict[str, Any]:
    return {one.name: one for one in graph.initializer if len(one.dims) == 2 and one.data_type == FLOAT}


def _products(graph: Any) -> list[Any]:
    """The nodes that multiply by a stored matrix."""
    matrices = _matrices(graph)
    return [node for node in graph.node if node.op_type in ("MatMul", "Gemm") and node.input[1] in matrices]


def _channel_peaks(path: Path, batches: Iterable[Mapping[str, Any]]) -> Peaks:
    """For the input of each product, the largest magnitude in each channel."""
    model, probe = onnx.load(path, load_external_data=False), path.with_name(f"{path.name}.probe")
    names = list(dict.fromkeys(node.input[0] for node in _products(model.graph)))
    model.graph.output.extend(map(make_empty_tensor_value_info, names))
    onnx.save(model, probe, "protobuf")
    del model
    session = onnxruntime.InferenceSession(probe, providers=["CPUExecutionProvider"])
    peaks: dict[str, np.ndarray] = {}
    for batch in batches if names else ():
        found = session.run(names, {one.name: batch[one.name].numpy() for one in session.get_inputs()})
        for name, values in zip(names, found, strict=True):
            peaks[name] = np.maximum(peaks.get(name, 0), np.abs(values).reshape(-1, values.shape[-1]).max(0))
    return peaks


def _store(graph: Any, name: str, values: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def _insert(graph: Any, before: Any, nodes: list[Any]) -> None:
    place = next(place for place, node in enumerate(graph.node) if node.output == before.output)
    for node in reversed(nodes):
        graph.node.insert(place, node)


def _even_channels(graph: Any, products: list[Any], peaks: Peaks) -> None:
    """Move half of each input channel's excess into the weights, as in SmoothQuant (Xiao et al. 2023)."""
    weights, readers, groups = _matrices(graph), defaultdict(list), defaultdict(list)
    for node in products:
        readers[node.input[0]].append(node)
    for name, nodes in readers.items():  # queries, keys and values share an input; ALBERT's layers share weights
        groups[frozenset(node.input[1] for node in nodes)].append(name)
    uses = Counter(name for node in graph.node for name in node.input)
    for group, inputs in groups.items():
        if sum(uses[name] for name in group) != sum(len(readers[name]) for name in inputs) or set(inputs) - set(peaks):
            continue
        matrices = {name: numpy_helper.to_array(weights[name]) for name in group}
        ours = np.max([peaks[name] for name in inputs], 0)
        theirs = np.max([np.abs(matrix).max(1) for matrix in matrices.values()], 0)
        ours, theirs = (one.clip(min=max(np.median(one), 1e-6)) for one in (ours, theirs))  # few rows were seen
        scale = np.sqrt(ours / theirs).astype(np.float32)
        for name, matrix in matrices.items():
            weights[name].CopyFrom(numpy_helper.from_array(matrix * scale[:, None], name))
        inverse = _store(graph, f"{inputs[0]}/inverse", 1 / scale)
        for name in inputs:
            _insert(graph, readers[name][0], [make_node("Mul", [name, inverse], [f"{name}/even"])])
            for node in readers[name]:
                node.input[0] = f"{name}/even"


def _even_tokens(graph: Any, product: Any) -> None:
    """Divide each token by its peak, if that is above 1, and multiply the result by it."""
    (source, matrix), (result,) = product.input, product.output
    axes, one = _store(graph, f"{result}/axes", np.array([-1])), _store(graph, f"{result}/1", np.ones((), np.float32))
    nodes = [
        make_node("ReduceMax", [source, axes], [f"{result}/peak"]),
        make_node("Max", [f"{result}/peak", one], [f"{result}/scale"]),
        make_node("Div", [source, f"{result}/scale"], [f"{result}/even"]),
        make_node("MatMul", [f"{result}/even", matrix], [f"{result}/small"], f"{result}/product"),
    ]
    _insert(graph, product, nodes)
    product.CopyFrom(make_node("Mul", [f"{result}/small", f"{result}/scale"], [result]))


def _round_tables(graph: Any) -> None:
    """Embeddings in 8 bits, with a scale for each row."""
    tables = {name: one for name, one in _matrices(graph).items() if one.dims[1] >= NARROWEST_TABLE}
    rounded = set()
    for node in [node for node in graph.node if node.op_type == "Gather" and node.input[0] in tables]:
        (name, ids), (result,) = node.input, node.output
        if any(axis.i for axis in node.attribute):
            continue
        if name not in rounded:
            rounded.add(name)
            values = numpy_helper.to_array(tables[name])
            scales = np.abs(values).max(1, keepdims=True).clip(min=1e-12) / 127
            _store(graph, f"{name}/int8", np.rint(values / scales).astype(np.int8))
            _store(graph, f"{name}/scales", scales)
        nodes = [make_node("Gather", [f"{name}/{part}", ids], [f"{result}/{part}"]) for part in ("int8", "scales")]
        nodes.append(make_node("Cast", [f"{result}/int8"], [f"{result}/float"], to=FLOAT))
        _insert(graph, node, nodes)
        node.CopyFrom(make_node("Mul", [f"{result}/float", f"{result}/scales"], [result]))


def quantize(path: Path, batches: Iterable[Mapping[str, Any]]) -> None:
    """Replace the graph at `path`. `batches` are a few typical inputs."""
    peaks, model = _channel_peaks(path, batches), ONNXModel(onnx.load(path))
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()
    del model.graph().value_info[:]  # the quantizer infers shapes anew, and stops where it disagrees
    model.replace_gemm_with_matmul()
    graph = model.graph()
    products = [node for node in _products(graph) if node.op_type == "MatMul"]
    narrowing = {name for name, one in _matrices(graph).items() if one.dims[0] > one.dims[1]}
    _even_channels(graph, [node for node in products if node.input[1] not in narrowing], peaks)
    for node in products:
        if node.input[1] in narrowing:  # it follows an activation function, where some tokens stand out
            _even_tokens(graph, node)
    _round_tables(graph)
    model.clean_initializers()
    logging.disable(logging.WARNING)
    try:  # with 7 bits of a weight used, no processor overflows
        quantize_dynamic(model.model, path, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
