"""An instruction model's chat template, rendered as the text before and after the sentence."""

import json
from typing import NamedTuple

import transformers

from biasfix.core.errors import ModelError, first_line
from biasfix.core.files import shipped
from biasfix.models import hub
from biasfix.models.hub import Base
from biasfix.moderation.packs.prompts import ChatTokenizer
from biasfix.moderation.train.examples import LABELS

VERDICT_WORDS = ("No", "Yes")


class ChatTemplate(NamedTuple):
    before: str
    after: str
    stop: int  # the token that ends an answer
    answers: list[int]  # for experts: the first token of no, yes and each label


def vote_template(base: Base) -> ChatTemplate:
    template = render_template(base, "detect")
    words = [*VERDICT_WORDS, *(label.cue for label in LABELS.values())]
    answers = [ids[0] for ids in map(ChatTokenizer(base).encode, words)]
    if len(set(answers)) < len(words):
        raise ModelError(f"{base.name}: two of {', '.join(words)} begin with the same token", "pass another --base")
    categories = "\n".join(f"{label.cue}: {label.description}" for label in LABELS.values())
    return template._replace(before=template.before.replace("{categories}", categories), answers=answers)


def render_template(base: Base, prompt: str) -> ChatTemplate:
    """`prompt` names the file of prompts/ that holds the instructions."""
    hub.fetch(base, "tokenizer.json")
    settings = hub.fetch(base, "tokenizer_config.json", required=False)
    if not (settings and json.loads(settings.read_bytes()).get("chat_template")):
        hub.fetch(base, "chat_template.jinja", required=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.folder(base))
    if not tokenizer.chat_template:
        raise ModelError(f"{base.name}: no chat template", "pass an instruction model as --base")
    instruction = shipped(f"prompts/{prompt}.txt").read_text(encoding="utf-8").strip()
    chats = (
        [{"role": "system", "content": instruction}, {"role": "user", "content": "{sentence}"}],
        [{"role": "user", "content": instruction + "\n\n{sentence}"}],  # some models have no system role
    )
    for chat in chats:
        try:
            rendered = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
            before, after = rendered.split("{sentence}")
        except Exception as error:  # a template is a program, and can raise anything
            problem = first_line(error)
            continue
        if instruction in before:
            return ChatTemplate(before, after, tokenizer.eos_token_id, answers=[])
        problem = "it drops the instructions"
    raise ModelError(f"{base.name}: its chat template fails ({problem})", "pass another --base")
