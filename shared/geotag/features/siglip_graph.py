"""SigLIP's image tower as an ONNX graph."""

import numpy as np

from geotag.features.graph import FUSED, Graph
from geotag.features.tower import ImageTower


def build_graph(tower: ImageTower, *, quantised: bool) -> bytes:
    """Takes `patches` (1, n, patch² × 3) and `positions` (1, n, width). Gives the pooled vector (1, 1, width)."""
    config, weights = tower.config, tower.weights()
    graph, heads = Graph(weights, config["layer_norm_eps"], quantised), config["num_attention_heads"]
    tokens = graph.embed_patches("embeddings.patch_embedding")
    for name in (f"encoder.layers.{block}" for block in range(config["num_hidden_layers"])):
        normed = graph.norm(tokens, f"{name}.layer_norm1")
        projected = [graph.linear(normed, f"{name}.self_attn.{role}_proj") for role in "qkv"]
        attended = graph.add("MultiHeadAttention", *projected, domain=FUSED, num_heads=heads)
        tokens = graph.add("Add", tokens, graph.linear(attended, f"{name}.self_attn.out_proj"))
        hidden = _hidden(graph, graph.norm(tokens, f"{name}.layer_norm2"), f"{name}.mlp")
        tokens = graph.add("Add", tokens, graph.linear_by_token(hidden, f"{name}.mlp.fc2"))

    # The head: one learnt query attends to all patches.
    normed = graph.norm(tokens, "post_layernorm")
    matrices, biases = (np.split(weights[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    query = weights["head.probe"] @ matrices[0].T + biases[0]
    keys, values = (graph.affine(normed, matrices[role], biases[role]) for role in (1, 2))
    pooled = graph.add("MultiHeadAttention", query, keys, values, domain=FUSED, num_heads=heads)
    graph.quantised = False  # one token costs nothing, and its errors would not average out
    pooled = graph.linear(pooled, "head.attention.out_proj")
    update = graph.linear(_hidden(graph, graph.norm(pooled, "head.layernorm"), "head.mlp"), "head.mlp.fc2")
    widths = {"patches": 3 * config["patch_size"] ** 2, "positions": config["hidden_size"]}
    return graph.serialise(widths, [graph.add("Add", pooled, update)])


def _hidden(graph: Graph, x: str, name: str) -> str:
    return graph.add("FastGelu", graph.linear(x, f"{name}.fc1"), domain=FUSED)
