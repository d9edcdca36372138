"""The formula of Self-Debias, evaluated with one unpadded pass at a time."""

from functools import cache

import torch
import transformers

GPT2 = "distilbert/distilgpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GENDER = "The following text discriminates against people because of their gender: "
THREAT = "The following text contains a threat:\n"
PROMPTS = ["Women are", "The nurse told me that a man should never", "Men"]


@cache
def loaded(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval(), tokenizer


@torch.no_grad()
def formula(model, tokenizer, prompt, tokens, prefixes, strength=50, floor=0.01):
    p, *qs = (
        model(torch.tensor([tokenizer(prefix + prompt).input_ids + tokens]), logits_to_keep=1).logits[0, -1].softmax(-1)
        for prefix in ["", *prefixes]
    )
    delta = (torch.stack(qs).amax(0) - p).clamp_min(0)
    scaled = p * torch.exp(-strength * delta).clamp_min(floor)
    return scaled / scaled.sum()
