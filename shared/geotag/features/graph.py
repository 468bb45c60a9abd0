"""Writing a transformer as an ONNX graph, straight from its weights and with onnxruntime's fused operators.

Tracing the torch model would need torch on every machine, and would leave attention and GELU unfused.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from geotag.arrays import Array

FUSED = "com.microsoft"


class Graph:
    """Each method adds nodes, and gives the name of their output."""

    def __init__(self, weights: dict[str, Array], epsilon: float, quantised: bool) -> None:
        self.weights, self.epsilon, self.quantised = weights, epsilon, quantised
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def serialise(self, input_widths: dict[str, int], outputs: list[str]) -> bytes:
        describe = helper.make_tensor_value_info
        takes = [describe(name, TensorProto.FLOAT, [1, "n", width]) for name, width in input_widths.items()]
        gives = [describe(name, TensorProto.FLOAT, None) for name in outputs]
        body = helper.make_graph(self.nodes, "geotag", takes, gives, self.constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return bytes(helper.make_model(body, opset_imports=operators, ir_version=9).SerializeToString())

    def embed_patches(self, name: str) -> str:
        """The input `patches` through the convolution `name`, plus the input `positions`."""
        kernel = self.weights[f"{name}.weight"].transpose(0, 2, 3, 1)
        embedded = self.affine("patches", kernel.reshape(len(kernel), -1), self.weights[f"{name}.bias"])
        return self.add("Add", embedded, "positions")

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add("LayerNormalization", x, gain, bias, epsilon=self.epsilon)

    def linear(self, x: str, name: str, layer_scale: str | None = None) -> str:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        scale = self.weights[layer_scale] if layer_scale else np.ones_like(bias)
        return self.affine(x, weight * scale[:, None], bias * scale)

    def linear_by_token(self, x: str, name: str) -> str:
        """Each token is quantised on its own scale. On one scale, a few huge tokens would flatten all the others."""
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        scale = self.add("ReduceMax", self.add("Abs", x), axes=[-1])
        product = self.affine(self.add("Div", x, scale), weight, np.zeros_like(bias))
        return self.add("Add", self.add("Mul", product, scale), bias)

    def affine(self, x: str, weight: Array, bias: Array) -> str:
        if not self.quantised:
            return self.add("Add", self.add("MatMul", x, weight.T), bias)
        # Without VNNI, x86 adds neighbouring byte products in 16 bits. That cannot overflow if each pair fits a byte.
        largest = np.abs(np.hstack([weight, weight[:, ::2] + weight[:, 1::2]])).max(axis=1)
        step = np.maximum(largest / 127, np.float32(1e-12))
        levels = np.round(weight.T / step).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", x, levels, step, np.zeros(len(step), np.int8), bias, domain=FUSED)

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(value), name))
        return name
