"""Tracing each stage once, and writing the graphs: the whole model, and stages that share its weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from ..runtime.checkpoints import ONNX_FILE
from ..runtime.graphs import CHECKSUM, checksum, stage_file
from .stages import EncoderStages, Named, Stages

OPSET = 20
SHARED_BYTES = 1024  # smaller weights are copied, as ONNX Runtime wants shapes and axes in the graph itself


@torch.no_grad()
def write_graphs(stages: Stages, input_ids: Tensor, folder: Path) -> None:
    graphs: dict[str, onnx.ModelProto] = {}

    def run(name: str, given: Named) -> Named:
        graphs[name], results = trace(stages, getattr(stages, name), given)
        return results

    words = run("words", run("join", {"input_ids": input_ids}))
    encoded = words | run("context", words)
    spans = {name: encoded.pop(name) for name in ("starts", "lengths")}
    run(
        "comparing",
        spans | {f"{side}.{name}": encoded[name] for side in ("first", "second") for name in encoded},
    )
    whole = linked(graphs).SerializeToString()
    (folder / ONNX_FILE).write_bytes(whole)

    del graphs["join"]
    if not isinstance(stages, EncoderStages):
        run("known_words", {"ids": input_ids.flatten()})
    for name, graph in graphs.items():
        share_weights(graph, whole)
        (folder / stage_file(name)).write_bytes(graph.SerializeToString())


class Traced(nn.Module):
    def __init__(self, stages: Stages, stage: Callable[[Named], Named], names: list[str]) -> None:
        super().__init__()
        self.stages, self.stage, self.names = stages, stage, names

    def forward(self, tensors: list[Tensor]) -> Named:
        return self.stage(dict(zip(self.names, tensors, strict=True)))


def trace(stages: Stages, stage: Callable[[Named], Named], given: Named) -> tuple[onnx.ModelProto, Named]:
    """A stage's graph, which takes only what it needs of `given`, and an example of its results."""
    results, free = stage(given), torch.export.Dim.DYNAMIC
    program: Any = torch.onnx.export(
        Traced(stages, stage, list(given)).eval(),
        ([values.clone() for values in given.values()],),
        input_names=list(given),
        output_names=list(results),
        dynamic_shapes=([{0: free, 1: free} if name == "input_ids" else {0: free} for name in given],),
        opset_version=OPSET,
        verbose=False,
    )
    ClearMetadataAndDocStringPass()(program.model)  # each node has a stack trace, with local paths
    for unused in [each for each in program.model.graph.inputs if not each.uses()]:
        program.model.graph.inputs.remove(unused)
    return program.model_proto, results


def linked(graphs: dict[str, onnx.ModelProto]) -> onnx.ModelProto:
    """One graph, in which each stage's inputs are the earlier outputs of their names."""
    nodes, weights = [], []
    versions = {each.domain: each for model in graphs.values() for each in model.opset_import}
    for stage, model in graphs.items():
        own = onnx.compose.add_prefix_graph(model.graph, f"{stage}/")
        nodes += [link(each.name.rpartition(".")[2], f"{stage}/{each.name}") for each in model.graph.input]
        nodes += own.node
        nodes += [link(f"{stage}/{each.name}", each.name) for each in model.graph.output]
        weights += own.initializer
    first, *_, last = graphs.values()
    graph = onnx.helper.make_graph(nodes, "bimpm", first.graph.input, last.graph.output, weights)
    graph.output[0].type.tensor_type.shape.dim[0].CopyFrom(graph.input[0].type.tensor_type.shape.dim[0])
    return onnx.helper.make_model(graph, opset_imports=versions.values(), ir_version=first.ir_version)


def link(source: str, target: str) -> onnx.NodeProto:
    return onnx.helper.make_node("Identity", [source], [target])


def share_weights(model: onnx.ModelProto, whole: bytes) -> None:
    """Make the weights external data, at the places where the whole model's file has the same bytes."""
    for weight in model.graph.initializer:
        if len(data := weight.raw_data) >= SHARED_BYTES:
            onnx.external_data_helper.set_external_data(weight, ONNX_FILE, whole.index(data), len(data))
            weight.ClearField("raw_data")
    model.metadata_props.add(key=CHECKSUM, value=checksum(whole))
