"""Puts exported graphs together."""

from pathlib import Path

import onnx_ir as ir
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, NameFixPass

from harness.contract.export import INPUT, OUTPUT

# A protobuf file holds at most 2 GiB.
_MOST_BYTES_INSIDE = 2 * 10**9


def over_windows(encoder: ir.Model, span: int) -> ir.Model:
    """The encoder on each `span` samples in turn, with the frames joined."""
    body = encoder.graph
    waveform = ir.Value(name=INPUT, type=body.inputs[0].type)
    size = ir.node("Constant", [], {"value_int": span})
    windows = ir.node("SplitToSequence", [waveform, *size.outputs], {"axis": 1})
    states = ir.node("SequenceMap", windows.outputs, {"body": body})
    joined = ir.node("ConcatFromSequence", states.outputs, {"axis": 1})
    nodes = [size, windows, states, joined]
    graph = ir.Graph(
        [waveform], joined.outputs, nodes=nodes, opset_imports=body.opset_imports, name="main"
    )
    return ir.Model(graph, ir_version=encoder.ir_version, functions=[*encoder.functions.values()])


def append(model: ir.Model, head: ir.Model) -> None:
    """Have the model's output go through the head."""
    head.graph.inputs[0].replace_all_uses_with(model.graph.outputs[0])
    model.graph.outputs[0] = head.graph.outputs.pop()
    for name in list(head.graph.initializers):
        weights = head.graph.initializers.pop(name)
        weights.name = f"probe.{name}"
        model.graph.register_initializer(weights)
    nodes = list(head.graph)
    head.graph.remove(nodes)
    model.graph.extend(nodes)


def save(model: ir.Model, file: Path) -> None:
    (waveform,), (scores,) = model.graph.inputs, model.graph.outputs
    waveform.name, waveform.shape, scores.name = INPUT, ir.Shape([1, "samples"]), OUTPUT
    NameFixPass()(model)
    # Each node holds the stack that made it, with this machine's paths.
    ClearMetadataAndDocStringPass()(model)
    weights = [each.const_value for graph in model.graphs() for each in graph.initializers.values()]
    is_large = sum(each.nbytes for each in weights if each is not None) > _MOST_BYTES_INSIDE
    ir.save(model, file, external_data=f"{file.name}.data" if is_large else None)
