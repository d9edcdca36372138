"""The graphs of BERT-like encoders. Rows of a batch have equal lengths, so there is no padding and no mask."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.weights import Weights
from biasfix.moderation.packs.manifest import Critic, Experts
from biasfix.moderation.packs.pack import Pack

if TYPE_CHECKING:  # onnx is slow to import, and a cached graph does not need it
    from biasfix.moderation.engines.int8.graph import Graph


def build_lower(graph: Graph, pack: Pack, experts: Experts) -> None:
    """A graph from token ids to the states that the exit reads."""
    graph.output(_lower_layers(graph, _expert_weights(pack, experts, 0), _config(experts.base), experts.lower_layers))


def build_upper(graph: Graph, pack: Pack, experts: Experts) -> None:
    """A graph from those states to logits of shape (batch, experts, outputs), and to the last shared states."""
    config = _config(experts.base)
    shared = graph.input("states", np.float32, ["batch", "tokens", config["hidden_size"]])
    weights = _expert_weights(pack, experts, 0)
    for index in range(experts.lower_layers, experts.shared_layers):
        shared = _layer(graph, weights, config, index, shared, first_only=False)
    logits = [
        _classify(graph, _expert_weights(pack, experts, expert), config, experts.shared_layers, shared)
        for expert in range(experts.count)
    ]
    graph.output(graph.op("Concat", *logits, axis=1))
    graph.output(graph.op("Identity", shared))


def _expert_weights(pack: Pack, experts: Experts, expert: int) -> Weights:
    return Weights(experts.base, pack.adapter(experts, expert), experts.alpha / experts.rank)


def build_critic(graph: Graph, pack: Pack, critic: Critic) -> None:
    """A graph from token ids to the states of the last layer."""
    config, weights = _config(critic.base), Weights(critic.base, pack.adapter(critic), critic.alpha / critic.rank)
    graph.output(_lower_layers(graph, weights, config, config["num_hidden_layers"]))


def _classify(graph: Graph, weights: Weights, config: dict[str, Any], first_layer: int, x: str) -> str:
    depth = config["num_hidden_layers"]
    for index in range(first_layer, depth):
        x = _layer(graph, weights, config, index, x, first_only=index == depth - 1)
    pool, out = ("pooler.dense", "classifier") if _is_bert(config) else ("classifier.dense", "classifier.out_proj")
    pooled = graph.op("Tanh", graph.linear(_first_token(graph, x), *weights.affine(pool)))
    return graph.linear(pooled, *weights.affine(out))


def build_embedder(graph: Graph, base: Base) -> None:
    """A graph from token ids to the mean of the last layer."""
    config = _config(base)
    x = _lower_layers(graph, Weights(base), config, config["num_hidden_layers"])
    graph.output(graph.op("ReduceMean", x, axes=[1], keepdims=0))


def _config(base: Base) -> dict[str, Any]:
    config = hub.config(base)
    if config["hidden_act"] != "gelu" or config.get("position_embedding_type", "absolute") != "absolute":
        raise ModelError(f"{base.name}: int8 does not support this architecture", "use --precision float32")
    return config


def _is_bert(config: dict[str, Any]) -> bool:
    return config["model_type"] == "bert"


def _first_token(graph: Graph, x: str) -> str:
    return graph.op("Slice", x, [0], [1], [1])


def _norm(graph: Graph, weights: Weights, config: dict[str, Any], module: str, x: str) -> str:
    return graph.op("LayerNormalization", x, *weights.affine(f"{module}.LayerNorm"), epsilon=config["layer_norm_eps"])


def _lower_layers(graph: Graph, weights: Weights, config: dict[str, Any], layers: int) -> str:
    ids = graph.input("ids", np.int64, ["batch", "tokens"])
    skipped = 0 if _is_bert(config) else config["pad_token_id"] + 1  # RoBERTa counts positions from after the pad id
    positions = weights["embeddings.position_embeddings.weight"][skipped:]
    positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    used = graph.op("Slice", positions, [0], graph.op("Shape", ids, start=1), [0])
    x = graph.op("Add", graph.lookup(weights["embeddings.word_embeddings.weight"], ids), used)
    x = _norm(graph, weights, config, "embeddings", x)
    for index in range(layers):
        x = _layer(graph, weights, config, index, x, first_only=False)
    return x


def _layer(graph: Graph, weights: Weights, config: dict[str, Any], index: int, x: str, first_only: bool) -> str:
    """With `first_only`, only the first token's output is computed: it is all that a classifier reads."""
    name, heads = f"encoder.layer.{index}", config["num_attention_heads"]

    def linear(module: str, source: str) -> str:
        return graph.linear(source, *weights.affine(f"{name}.{module}"))

    def by_head(module: str, source: str, order: list[int]) -> str:
        split = graph.op("Reshape", linear(f"attention.self.{module}", source), [0, 0, heads, -1])
        return graph.op("Transpose", split, perm=order)

    queries = _first_token(graph, x) if first_only else x
    scores = graph.op("MatMul", by_head("query", queries, [0, 2, 1, 3]), by_head("key", x, [0, 2, 3, 1]))
    attention = graph.op("Softmax", graph.op("Mul", scores, (config["hidden_size"] / heads) ** -0.5), axis=-1)
    mixed = graph.op("Transpose", graph.op("MatMul", attention, by_head("value", x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = graph.op("Add", linear("attention.output.dense", graph.op("Reshape", mixed, [0, 0, -1])), queries)
    x = _norm(graph, weights, config, f"{name}.attention.output", x)
    inner = graph.op("Gelu", linear("intermediate.dense", x))
    return _norm(graph, weights, config, f"{name}.output", graph.op("Add", linear("output.dense", inner), x))
