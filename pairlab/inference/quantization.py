"""Quantize an ONNX graph to 8 bits.

onnxruntime rounds a whole tensor on one scale, but in a Transformer a few channels, tokens and words are thirty times
larger than the rest. So the graph is first rewritten into an equivalent one without such outliers.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.helper import make_empty_tensor_value_info, make_node
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.onnx_model import ONNXModel
from torch import Tensor

Peaks = Mapping[str, np.ndarray]
FLOAT = onnx.TensorProto.FLOAT
NARROWEST_TABLE = 16  # below this, a scale for each row saves little


def _matrices(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """Return the graph's stored float matrices by name."""
    return {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2 and tensor.data_type == FLOAT}


def _products(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Return the nodes that multiply by a stored matrix."""
    matrices = _matrices(graph)
    return [node for node in graph.node if node.op_type in ("MatMul", "Gemm") and node.input[1] in matrices]


def _channel_peaks(path: Path, batches: Iterable[Mapping[str, Tensor]]) -> Peaks:
    """Run the graph, and record the largest magnitude in each input channel of each product."""
    model = onnx.load(path, load_external_data=False)
    names = list(dict.fromkeys(node.input[0] for node in _products(model.graph)))
    if not names:
        return {}
    model.graph.output.extend(map(make_empty_tensor_value_info, names))
    probe = path.with_name(f"{path.name}.probe")
    onnx.save(model, probe, "protobuf")
    del model

    session = onnxruntime.InferenceSession(probe, providers=["CPUExecutionProvider"])
    peaks: dict[str, np.ndarray] = {}
    for batch in batches:
        inputs = {node.name: batch[node.name].numpy() for node in session.get_inputs()}
        for name, activations in zip(names, session.run(names, inputs), strict=True):
            batch_peaks = np.abs(activations).reshape(-1, activations.shape[-1]).max(0)
            peaks[name] = np.maximum(peaks.get(name, 0), batch_peaks)
    return peaks


def _add_constant(graph: onnx.GraphProto, name: str, values: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def _insert_before(graph: onnx.GraphProto, successor: onnx.NodeProto, nodes: list[onnx.NodeProto]) -> None:
    index = next(index for index, node in enumerate(graph.node) if node.output == successor.output)
    for node in reversed(nodes):
        graph.node.insert(index, node)


def _at_least_median(peaks: np.ndarray) -> np.ndarray:
    """Raise the small peaks, which may be small only because few rows were seen."""
    return peaks.clip(min=max(np.median(peaks), 1e-6))


def _smooth_channels(graph: onnx.GraphProto, products: list[onnx.NodeProto], peaks: Peaks) -> None:
    """Move half of each input channel's excess into the weights, as in SmoothQuant (Xiao et al. 2023)."""
    weights = _matrices(graph)
    consumers = defaultdict(list)
    for node in products:
        consumers[node.input[0]].append(node)
    # Queries, keys and values share an input, and ALBERT's layers share weights. Such a group needs one scale.
    groups = defaultdict(list)
    for name, nodes in consumers.items():
        groups[frozenset(node.input[1] for node in nodes)].append(name)
    uses = Counter(name for node in graph.node for name in node.input)

    for weight_names, inputs in groups.items():
        used_elsewhere = sum(uses[name] for name in weight_names) != sum(len(consumers[name]) for name in inputs)
        if used_elsewhere or not set(inputs) <= set(peaks):
            continue
        matrices = {name: numpy_helper.to_array(weights[name]) for name in weight_names}
        input_peaks = np.max([peaks[name] for name in inputs], axis=0)
        weight_peaks = np.max([np.abs(matrix).max(1) for matrix in matrices.values()], axis=0)
        scale = np.sqrt(_at_least_median(input_peaks) / _at_least_median(weight_peaks)).astype(np.float32)
        for name, matrix in matrices.items():
            weights[name].CopyFrom(numpy_helper.from_array(matrix * scale[:, None], name))
        inverse = _add_constant(graph, f"{inputs[0]}/inverse", 1 / scale)
        for name in inputs:
            _insert_before(graph, consumers[name][0], [make_node("Mul", [name, inverse], [f"{name}/even"])])
            for node in consumers[name]:
                node.input[0] = f"{name}/even"


def _scale_tokens(graph: onnx.GraphProto, product: onnx.NodeProto) -> None:
    """Divide each token by its peak, if that is above 1, and multiply the result by it again."""
    source, matrix = product.input
    (result,) = product.output
    axes = _add_constant(graph, f"{result}/axes", np.array([-1]))
    one = _add_constant(graph, f"{result}/1", np.ones((), np.float32))
    nodes = [
        make_node("ReduceMax", [source, axes], [f"{result}/peak"]),
        make_node("Max", [f"{result}/peak", one], [f"{result}/scale"]),
        make_node("Div", [source, f"{result}/scale"], [f"{result}/even"]),
        make_node("MatMul", [f"{result}/even", matrix], [f"{result}/small"], f"{result}/product"),
    ]
    _insert_before(graph, product, nodes)
    product.CopyFrom(make_node("Mul", [f"{result}/small", f"{result}/scale"], [result]))


def _quantize_embeddings(graph: onnx.GraphProto) -> None:
    """Store embedding tables in 8 bits, with a scale for each row."""
    tables = {name: table for name, table in _matrices(graph).items() if table.dims[1] >= NARROWEST_TABLE}
    lookups = [node for node in graph.node if node.op_type == "Gather" and node.input[0] in tables]
    quantized = set()
    for node in lookups:
        if any(axis.i for axis in node.attribute):  # it gathers columns, not rows
            continue
        name, ids = node.input
        (result,) = node.output
        if name not in quantized:
            quantized.add(name)
            values = numpy_helper.to_array(tables[name])
            scales = np.abs(values).max(1, keepdims=True).clip(min=1e-12) / 127
            _add_constant(graph, f"{name}/int8", np.rint(values / scales).astype(np.int8))
            _add_constant(graph, f"{name}/scales", scales)
        nodes = [
            make_node("Gather", [f"{name}/int8", ids], [f"{result}/int8"]),
            make_node("Gather", [f"{name}/scales", ids], [f"{result}/scales"]),
            make_node("Cast", [f"{result}/int8"], [f"{result}/float"], to=FLOAT),
        ]
        _insert_before(graph, node, nodes)
        node.CopyFrom(make_node("Mul", [f"{result}/float", f"{result}/scales"], [result]))


def quantize(path: Path, batches: Iterable[Mapping[str, Tensor]]) -> None:
    """Replace a float32 graph by its 8-bit form.

    Args:
        path: The ONNX file.
        batches: A few typical inputs, on which the outliers are found.
    """
    peaks = _channel_peaks(path, batches)
    model = ONNXModel(onnx.load(path))
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()
    del model.graph().value_info[:]  # the quantizer infers shapes again, and stops where it disagrees
    model.replace_gemm_with_matmul()

    graph = model.graph()
    products = [node for node in _products(graph) if node.op_type == "MatMul"]
    # A down-projection follows an activation function, where the outliers are tokens. Elsewhere they are channels.
    down_projections = {name for name, matrix in _matrices(graph).items() if matrix.dims[0] > matrix.dims[1]}
    _smooth_channels(graph, [node for node in products if node.input[1] not in down_projections], peaks)
    for node in products:
        if node.input[1] in down_projections:
            _scale_tokens(graph, node)
    _quantize_embeddings(graph)
    model.clean_initializers()

    logging.disable(logging.WARNING)
    try:
        # reduce_range uses 7 bits of each weight, so that no processor overflows.
        quantize_dynamic(model.model, path, ["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
