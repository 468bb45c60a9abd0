"""DINOv2 as an ONNX graph, written straight from its weights with onnxruntime's fused operators.

Tracing the torch model would need torch on every machine, and would leave attention and GELU unfused.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from geotag.arrays import Array
from geotag.features.model import Backbone

_FUSED = "com.microsoft"


def build_graph(backbone: Backbone, *, quantised: bool) -> bytes:
    """Takes `patches` (1, n, 588) and `positions` (1, n, width).

    Gives the class token (1, 1, width) and the last block's value vectors (1, 1 + n, width).
    """
    graph = _Graph(backbone.config, backbone.weights(), quantised)
    weights, blocks = graph.weights, backbone.config["num_hidden_layers"]
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(0, 2, 3, 1)
    kernel = kernel.reshape(len(kernel), -1)
    patches = graph.affine("patches", kernel, weights["embeddings.patch_embeddings.projection.bias"])
    class_token = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
    tokens = graph.add("Concat", class_token, graph.add("Add", patches, "positions"), axis=1)
    for block in range(blocks):
        tokens, values = graph.block(tokens, f"encoder.layer.{block}", class_token_only=block == blocks - 1)

    widths = {"patches": kernel.shape[1], "positions": len(kernel)}
    return graph.serialise(widths, [graph.norm(tokens, "layernorm"), values])


class _Graph:
    def __init__(self, config: dict[str, Any], weights: dict[str, Array], quantised: bool) -> None:
        self.config, self.weights, self.quantised = config, weights, quantised
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def serialise(self, input_widths: dict[str, int], outputs: list[str]) -> bytes:
        describe = helper.make_tensor_value_info
        takes = [describe(name, TensorProto.FLOAT, [1, "n", width]) for name, width in input_widths.items()]
        gives = [describe(name, TensorProto.FLOAT, None) for name in outputs]
        body = helper.make_graph(self.nodes, "geotag", takes, gives, self.constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(body, opset_imports=operators, ir_version=9).SerializeToString())

    def block(self, tokens: str, name: str, *, class_token_only: bool) -> tuple[str, str]:
        """One transformer block, and its value vectors. After the last, no patch token is read again."""
        normed = asking = self.norm(tokens, f"{name}.norm1")
        if class_token_only:
            tokens, asking = self.first_token(tokens), self.first_token(normed)
        queries = self.linear(asking, f"{name}.attention.attention.query")
        keys = self.linear(normed, f"{name}.attention.attention.key")
        values = self.linear(normed, f"{name}.attention.attention.value")
        heads = self.config["num_attention_heads"]
        attended = self.add("MultiHeadAttention", queries, keys, values, domain=_FUSED, num_heads=heads)
        update = self.linear(attended, f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1")
        tokens = self.add("Add", tokens, update)
        hidden = self.add("Gelu", self.linear(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"), domain=_FUSED)
        return self.add("Add", tokens, self.linear(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2.lambda1")), values

    def first_token(self, tokens: str) -> str:
        return self.add("Slice", tokens, np.array([0]), np.array([1]), np.array([1]))

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add("LayerNormalization", x, gain, bias, epsilon=self.config["layer_norm_eps"])

    def linear(self, x: str, name: str, layer_scale: str | None = None) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        scale = self.weights[layer_scale] if layer_scale else np.ones_like(bias)
        return self.affine(x, weight * scale[:, None], bias * scale)

    def affine(self, x: str, weight: Array, bias: Array) -> str:
        if not self.quantised:
            return self.add("Add", self.add("MatMul", x, weight.T), bias)
        # Without VNNI, x86 adds neighbouring byte products in 16 bits. That cannot overflow if each pair fits a byte.
        largest = np.abs(np.hstack([weight, weight[:, ::2] + weight[:, 1::2]])).max(axis=1)
        step = np.maximum(largest / 127, np.float32(1e-12))
        levels = np.round(weight.T / step).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", x, levels, step, np.zeros(len(step), np.int8), bias, domain=_FUSED)

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name
