"""A BERT in ONNX Runtime's fused operators, which its optimiser finds only in some exporters' graphs."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper


def write_fused_graph(network: Any, path: Path) -> None:
    nodes: list[Any] = []
    weights: list[Any] = []

    def name_of(value: Any) -> str:
        if isinstance(value, str):
            return value
        weights.append(numpy_helper.from_array(value.detach().contiguous().numpy(), f"weight{len(weights)}"))
        return str(weights[-1].name)

    def add(operator: str, *inputs: Any, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"node{len(nodes)}"
        domain = "" if operator in {"MatMul", "Add"} else "com.microsoft"
        names = list(map(name_of, inputs))
        nodes.append(helper.make_node(operator, names, [name, *outputs], name, domain=domain, **attributes))
        return name

    epsilon = network.config.layer_norm_eps

    def project_and_norm(x: str, residual: str, block: Any) -> str:
        product, norm = add("MatMul", x, block.dense.weight.T), block.LayerNorm
        return add(
            "SkipLayerNormalization",
            product,
            residual,
            norm.weight,
            norm.bias,
            block.dense.bias,
            epsilon=epsilon,
        )

    tables = network.base_model.embeddings
    positions = tables.position_embeddings.weight + tables.token_type_embeddings.weight[0]
    inputs = ["ids", "", tables.word_embeddings.weight, positions, "", *tables.LayerNorm.parameters(), "mask"]
    x = add("EmbedLayerNormalization", *inputs, outputs=("lengths",), epsilon=epsilon)
    for layer in network.base_model.encoder.layer:
        parts = [layer.attention.self.query, layer.attention.self.key, layer.attention.self.value]
        weight, bias = torch.cat([part.weight for part in parts]).T, torch.cat([part.bias for part in parts])
        context = add("Attention", x, weight, bias, "lengths", num_heads=network.config.num_attention_heads)
        x = project_and_norm(context, x, layer.attention.output)
        up = layer.intermediate.dense
        x = project_and_norm(add("BiasGelu", add("MatMul", x, up.weight.T), up.bias), x, layer.output)
    if hasattr(network, "classifier"):
        x = add("Add", add("MatMul", x, network.classifier.weight.T), network.classifier.bias)
    graph = helper.make_graph(
        nodes,
        "bert",
        [
            helper.make_tensor_value_info(name, TensorProto.INT32, ["batch", "tokens"])
            for name in ["ids", "mask"]
        ],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", "tokens", "width"])],
        weights,
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=8), path)
