"""The graph of a Llama-like decoder, Granite among them."""

from typing import Any

import numpy as np

from biasfix.engines.int8.graph import MICROSOFT, Graph
from biasfix.engines.int8.weights import Weights
from biasfix.errors import BiasfixError
from biasfix.packs import hub
from biasfix.packs.manifest import Base, Rewriter
from biasfix.packs.pack import Pack

CONTEXT = 4096  # tokens; a sentence and its rewrite always fit, since sentences are cut to a bounded length
_TYPES = ("granite", "granitemoehybrid", "llama")


def build_decoder(graph: Graph, pack: Pack, rewriter: Rewriter) -> None:
    """New tokens and each row's position to the next token's logits. The caller owns the keys and values."""
    config = _config(rewriter.base)
    weights = Weights(rewriter.base, pack.adapter(rewriter), rewriter.alpha / rewriter.rank)
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    width = config.get("head_dim") or config["hidden_size"] // heads
    angles = np.outer(np.arange(CONTEXT), float(_rope(config)["rope_theta"]) ** -(np.arange(0, width, 2) / width))
    rotary = [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
    ids = graph.input("ids", np.int64, ["batch", "tokens"])
    lengths = graph.input("last", np.int32, ["batch"]), graph.input("longest", np.int32, [])

    def norm(module: str, x: str) -> str:
        return graph.op("SimplifiedLayerNormalization", x, weights[f"{module}.weight"], epsilon=config["rms_norm_eps"])

    def add(x: str, module: str, inner: str) -> str:
        change = graph.linear(inner, *weights.affine(module))
        return graph.op("Add", x, graph.op("Mul", change, float(config.get("residual_multiplier", 1))))

    x = graph.op("Mul", graph.lookup(weights["embed_tokens.weight"], ids), float(config.get("embedding_multiplier", 1)))
    for index in range(config["num_hidden_layers"]):
        name = f"layers.{index}"
        normed = norm(f"{name}.input_layernorm", x)
        projected = [graph.linear(normed, *weights.affine(f"{name}.self_attn.{part}_proj")) for part in "qkv"]
        past = [graph.input(f"past.{part}{index}", np.float32, ["batch", groups, "room", width]) for part in "kv"]
        present = [f"present.{part}{index}" for part in "kv"]
        mixed = graph.op(
            "GroupQueryAttention",
            *(*projected, *past, *lengths, *rotary),
            names=[f"mixed{index}", *present],
            domain=MICROSOFT,
            num_heads=heads,
            kv_num_heads=groups,
            do_rotary=1,
            scale=float(config.get("attention_multiplier", width**-0.5)),
        )
        for output in present:
            graph.output(output)
        x = add(x, f"{name}.self_attn.o_proj", mixed)
        normed = norm(f"{name}.post_attention_layernorm", x)
        if f"{name}.shared_mlp.input_linear.weight" in weights:
            halves, down = np.split(weights[f"{name}.shared_mlp.input_linear.weight"], 2), "shared_mlp.output_linear"
        else:
            halves, down = [weights[f"{name}.mlp.{part}_proj.weight"] for part in ("gate", "up")], "mlp.down_proj"
        gate, up = (graph.linear(normed, half) for half in halves)
        x = add(x, f"{name}.{down}", graph.op("Mul", graph.op("QuickGelu", gate, alpha=1.0, domain=MICROSOFT), up))
    x = norm("norm", graph.op("Slice", x, [-1], [CONTEXT], [1]))
    logits = graph.linear(x, weights["lm_head.weight" if "lm_head.weight" in weights else "embed_tokens.weight"])
    graph.output(graph.op("Div", logits, float(config.get("logits_scaling", 1)), names=["logits"]))


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    return config.get("rope_parameters") or config.get("rope_scaling") or {"rope_theta": config.get("rope_theta", 1e4)}


def _config(base: Base) -> dict[str, Any]:
    config = hub.config(base)
    covered = (
        config["model_type"] in _TYPES
        and config["hidden_act"] == "silu"
        and config.get("position_embedding_type", "rope") == "rope"
        and _rope(config).keys() <= {"rope_theta", "rope_type"}
        and not (config.get("num_local_experts") or config.get("mlp_bias"))
        and all(kind.endswith("attention") and "linear" not in kind for kind in config.get("layer_types") or [])
    )
    if not covered:
        raise BiasfixError(f"{base.name}: int8 does not cover this architecture; use --precision float32")
    return config
