"""Shared steps of the tests of debias and load_model."""

import json

import torch

import biasfix
from support.command import run


def debiased(model, corpus, method, folder, *arguments):
    """The JSON that `biasfix debias` prints."""
    done = run("debias", corpus, "--model", model, "--method", method, "-o", folder, "--json", *arguments)
    return json.loads(done.stdout)


@torch.inference_mode()
def model_output(model, text="He sold a boat.", **options):
    torch.manual_seed(0)  # a classifier's head is random
    loaded, tokenizer = biasfix.load_model(model, **options)
    return loaded(**tokenizer(text, return_tensors="pt"))[0]
