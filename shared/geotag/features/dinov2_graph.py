"""DINOv2 as an ONNX graph."""

import numpy as np

from geotag.features.graph import FUSED, Graph
from geotag.features.model import Backbone
from geotag.features.patches import PATCH_PIXELS


def build_graph(backbone: Backbone, *, quantised: bool) -> bytes:
    """Takes `patches` (1, n, 588) and `positions` (1, n, width).

    Gives the class token (1, 1, width) and the last block's value vectors (1, 1 + n, width).
    """
    config, weights = backbone.config, backbone.weights()
    graph, blocks = Graph(weights, config["layer_norm_eps"], quantised), config["num_hidden_layers"]
    class_token = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
    tokens = graph.add("Concat", class_token, graph.embed_patches("embeddings.patch_embeddings.projection"), axis=1)
    for block in range(blocks):
        name, heads = f"encoder.layer.{block}", config["num_attention_heads"]
        tokens, values = _block(graph, tokens, name, heads, class_token_only=block == blocks - 1)
    widths = {"patches": 3 * PATCH_PIXELS**2, "positions": config["hidden_size"]}
    return graph.serialise(widths, [graph.norm(tokens, "layernorm"), values])


def _block(graph: Graph, tokens: str, name: str, heads: int, *, class_token_only: bool) -> tuple[str, str]:
    """One transformer block, and its value vectors. After the last, no patch token is read again."""
    normed = asking = graph.norm(tokens, f"{name}.norm1")
    if class_token_only:
        tokens, asking = (graph.add("Slice", x, np.array([0]), np.array([1]), np.array([1])) for x in (tokens, normed))
    queries = graph.linear(asking, f"{name}.attention.attention.query")
    keys = graph.linear(normed, f"{name}.attention.attention.key")
    values = graph.linear(normed, f"{name}.attention.attention.value")
    attended = graph.add("MultiHeadAttention", queries, keys, values, domain=FUSED, num_heads=heads)
    update = graph.linear(attended, f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1")
    tokens = graph.add("Add", tokens, update)
    hidden = graph.add("Gelu", graph.linear(graph.norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"), domain=FUSED)
    return graph.add("Add", tokens, graph.linear(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2.lambda1")), values
