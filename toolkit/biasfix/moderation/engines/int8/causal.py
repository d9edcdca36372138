"""The graphs of a Llama-like decoder, Granite and Qwen2 among them. The caller owns the keys and values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from biasfix.core.errors import ModelError
from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.engines.int8.weights import Weights
from biasfix.moderation.packs.manifest import Experts, Rewriter
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.packs.prompts import VotePrompt

if TYPE_CHECKING:  # onnx is slow to import, and a cached graph does not need it
    from biasfix.moderation.engines.int8.graph import Graph

CONTEXT = 4096  # tokens; a sentence and its rewrite always fit, since sentences are cut to a bounded length
_TYPES = ("granite", "granitemoehybrid", "llama", "qwen2")


def build_decoder(graph: Graph, pack: Pack, rewriter: Rewriter) -> None:
    """A graph from new tokens and each row's position to the next token's logits."""
    stack = _Stack(graph, rewriter.base)
    weights = Weights(rewriter.base, pack.adapter(rewriter), rewriter.alpha / rewriter.rank)
    x = stack.layers(weights, stack.embedded(weights), range(stack.depth))
    logits = graph.linear(stack.norm(weights, "norm", x), _head(weights))
    graph.output(graph.op("Div", logits, stack.scaling, names=["logits"]))


def build_instruct_voters(graph: Graph, pack: Pack, experts: Experts, prompt: VotePrompt) -> None:
    """A graph from the same inputs to logits of shape (rows, experts, 1 + labels)."""
    stack = _Stack(graph, experts.base)
    scale = experts.alpha / experts.rank
    weights = Weights(experts.base, pack.adapter(experts, 0), scale)
    shared = stack.layers(weights, stack.embedded(weights), range(experts.shared_layers))
    head = (prompt.contrasts @ _head(weights)[prompt.answers]).T / stack.scaling
    ends = []
    for expert in range(experts.count):
        weights = Weights(experts.base, pack.adapter(experts, expert), scale)
        x = stack.layers(weights, shared, range(experts.shared_layers, stack.depth), f".{expert}")
        ends.append(stack.norm(weights, "norm", x))
    graph.output(graph.op("MatMul", graph.op("Concat", *ends, axis=1), head, names=["logits"]))


class _Stack:
    def __init__(self, graph: Graph, base: Base) -> None:
        config = _config(base)
        self._graph, self._config = graph, config
        self.depth = config["num_hidden_layers"]
        self.scaling = float(config.get("logits_scaling", 1))
        self._width = width = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        angles = np.outer(np.arange(CONTEXT), float(_rope(config)["rope_theta"]) ** -(np.arange(0, width, 2) / width))
        self._rotary = [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
        self._ids = graph.input("ids", np.int64, ["batch", "tokens"])
        self._lengths = graph.input("last", np.int32, ["batch"]), graph.input("longest", np.int32, [])

    def embedded(self, weights: Weights) -> str:
        x = self._graph.lookup(weights["embed_tokens.weight"], self._ids)
        return self._graph.op("Mul", x, float(self._config.get("embedding_multiplier", 1)))

    def norm(self, weights: Weights, module: str, x: str) -> str:
        epsilon = self._config["rms_norm_eps"]
        return self._graph.op("SimplifiedLayerNormalization", x, weights[f"{module}.weight"], epsilon=epsilon)

    def layers(self, weights: Weights, x: str, indices: range, branch: str = "") -> str:
        """In the model's last layer, only the last token is computed."""
        graph = self._graph

        def add(x: str, module: str, inner: str) -> str:
            change = graph.linear(inner, *weights.affine(module))
            return graph.op("Add", x, graph.op("Mul", change, float(self._config.get("residual_multiplier", 1))))

        for index in indices:
            name = f"layers.{index}"
            mixed = self._attend(weights, name, self.norm(weights, f"{name}.input_layernorm", x), f"{index}{branch}")
            if index + 1 == self.depth:
                x, mixed = (graph.op("Slice", states, [-1], [CONTEXT], [1]) for states in (x, mixed))
            x = add(x, f"{name}.self_attn.o_proj", mixed)
            normed = self.norm(weights, f"{name}.post_attention_layernorm", x)
            if (both := f"{name}.shared_mlp.input_linear.weight") in weights:
                halves, down = np.split(weights[both], 2), "shared_mlp.output_linear"
            else:
                halves, down = [weights[f"{name}.mlp.{part}_proj.weight"] for part in ("gate", "up")], "mlp.down_proj"
            gate, up = (graph.linear(normed, half) for half in halves)
            x = add(x, f"{name}.{down}", graph.op("Mul", graph.op("QuickGelu", gate, alpha=1.0), up))
        return x

    def _attend(self, weights: Weights, name: str, x: str, tag: str) -> str:
        graph, groups = self._graph, self._config["num_key_value_heads"]
        projected = [graph.linear(x, *weights.affine(f"{name}.self_attn.{part}_proj")) for part in "qkv"]
        past = [graph.input(f"past.{part}{tag}", np.float32, ["batch", groups, "room", self._width]) for part in "kv"]
        present = [f"present.{part}{tag}" for part in "kv"]
        for output in present:
            graph.output(output)
        return graph.op(
            "GroupQueryAttention",
            *(*projected, *past, *self._lengths, *self._rotary),
            names=[f"mixed{tag}", *present],
            num_heads=self._config["num_attention_heads"],
            kv_num_heads=groups,
            do_rotary=1,
            scale=float(self._config.get("attention_multiplier", self._width**-0.5)),
        )


def _head(weights: Weights) -> np.ndarray:
    return weights["lm_head.weight" if "lm_head.weight" in weights else "embed_tokens.weight"]


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config.get("rope_scaling") or {"rope_theta": config.get("rope_theta", 1e4)}


def _config(base: Base) -> dict[str, Any]:
    config = hub.config(base)
    supported = (
        config["model_type"] in _TYPES
        and config["hidden_act"] == "silu"
        and config.get("position_embedding_type", "rope") == "rope"
        and _rope(config).keys() <= {"rope_theta", "rope_type"}
        and not (config.get("num_local_experts") or config.get("mlp_bias") or config.get("use_sliding_window"))
        and all(kind.endswith("attention") and "linear" not in kind for kind in config.get("layer_types") or [])
    )
    if not supported:
        raise ModelError(f"{base.name}: int8 does not support this architecture", "use --precision float32")
    return config
