"""Stopping a training run, and checking instruction experts against plain peft."""

import subprocess
import time

import numpy as np

from biasfix.moderation.packs.prompts import VotePrompt
from support.command import COMMAND


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def kill_at_checkpoint(stage, folder, *arguments):
    """Run `train` in a process, and kill it as soon as `stage` has a checkpoint."""
    command = [*COMMAND, "train", *map(str, arguments), "-o", folder]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(folder.glob(f"checkpoints/*/{stage}.safetensors")):
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()


def plain_probabilities(pack, folder, sentences, expert):
    """As docs/packs.md tells a user of the exported adapters to do it."""
    import peft
    import torch

    from biasfix.models.torch import models

    experts = pack.manifest.experts["en"]
    model = models.pretrained("AutoModelForCausalLM", experts.base)
    model = peft.PeftModel.from_pretrained(model, folder / f"experts-{expert + 1}")
    prompt = VotePrompt(experts.base, experts.before, experts.after, experts.answers)
    scale, shift = experts.calibration or (1, 0)
    probabilities = []
    for sentence in sentences:
        with torch.no_grad():
            ids = torch.tensor([prompt.prefix + prompt.rows(sentence, 256)[0]])
            no, yes, *labels = model(ids, logits_to_keep=1).logits[0, -1, experts.answers]
        probabilities.append(
            torch.stack([scale * (yes - no) + shift, *(label - yes for label in labels)]).sigmoid().numpy()
        )
    return np.array(probabilities)
