"""An instruction model's chat template, rendered around the place of the sentence."""

import json
from functools import cache

import transformers

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.files import shipped
from biasfix.models import hub
from biasfix.models.hub import Base


@cache
def template(base: Base, prompt: str) -> tuple[str, str, int]:
    """The text before and after the sentence, and the token that ends an answer. `prompt` names a file of prompts/."""
    hub.fetch(base, "tokenizer.json")
    settings = hub.fetch(base, "tokenizer_config.json", required=False)
    if not (settings and json.loads(settings.read_bytes()).get("chat_template")):
        hub.fetch(base, "chat_template.jinja", required=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.folder(base))
    if not tokenizer.chat_template:
        raise BiasfixError(f"{base.name}: no chat template; give an instruction model as --base")
    instruction = shipped(f"prompts/{prompt}.txt").read_text(encoding="utf-8").strip()
    chats = (
        [{"role": "system", "content": instruction}, {"role": "user", "content": "{sentence}"}],
        [{"role": "user", "content": instruction + "\n\n{sentence}"}],  # some models know no system role
    )
    for chat in chats:
        try:
            before, after = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True).split(
                "{sentence}"
            )
        except Exception as error:  # a template is a program, and can raise anything
            problem = first_line(error)
            continue
        if instruction in before:
            return before, after, tokenizer.eos_token_id
        problem = "it drops the instructions"
    raise BiasfixError(f"{base.name}: its chat template fails ({problem}); give another --base")
