"""The model under study: a masked or causal one, with or without an intervention. It imports torch only when used."""

import copy
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from biasfix.core.errors import BiasfixError, InputError, ModelError, UsageError, first_line
from biasfix.core.extras import require_extra
from biasfix.core.files import StrPath
from biasfix.lm.model.intervention import Intervention, fingerprint, is_intervention
from biasfix.models import hub
from biasfix.models.hub import Base, pinned

Ids = tuple[int, ...]
Head = Literal["language", "classifier", None]
_VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "tokenizer.model")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")


def load_tokenizer(base: Base) -> Any:
    """Without its settings, transformers would silently use others, so a failure to download them is an error."""
    import transformers

    vocabulary = next((name for name in _VOCABULARY_FILES if hub.fetch(base, name, required=False)), None)
    if not vocabulary:
        raise ModelError(f"{base.name}: no tokenizer there", "save the model's tokenizer beside it")
    for name in (*_TOKENIZER_SETTINGS, "merges.txt") if vocabulary == "vocab.json" else _TOKENIZER_SETTINGS:
        hub.fetch(base, name, required=False)
    try:
        return transformers.AutoTokenizer.from_pretrained(hub.folder(base))
    except Exception as error:  # the tokenizers library raises plain exceptions
        raise ModelError(f"{base.name}: its tokenizer cannot be loaded ({first_line(error)})") from error


class LanguageModel:
    """`model` is a hub name, a model's folder, or an intervention. `base` says where an intervention's model is now."""

    def __init__(self, model: str, base: str | None = None) -> None:
        require_extra("torch", "loading a language model")
        import transformers
        from transformers.models.auto import modeling_auto

        self.name = model
        self.intervention = Intervention.open(Path(model)) if is_intervention(Path(model)) else None
        if base and not self.intervention:
            raise UsageError(f"--base {base}: it is for a folder made by debias, and {model} is not one", "remove it")
        self.base = self._find_base(self.intervention, base) if self.intervention else pinned(model)
        transformers.logging.set_verbosity_error()
        try:
            self.config = config = transformers.AutoConfig.from_pretrained(hub.folder(self.base))
        except (OSError, ValueError) as error:
            raise ModelError(f"{self.base.name}: not a model that transformers knows ({first_line(error)})") from error
        can_be_masked = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        can_be_causal = config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        if config.is_encoder_decoder or not (can_be_masked or can_be_causal):
            message = f"{self.base.name}: a {config.model_type} model is neither masked nor causal"
            raise ModelError(message, "pass one such as BERT or GPT-2")
        saved_as_causal = getattr(config, "is_decoder", False) or "CausalLM" in " ".join(config.architectures or [])
        self.masked = can_be_masked and not saved_as_causal

    def _find_base(self, intervention: Intervention, new_place: str | None) -> Base:
        original = intervention.manifest.base
        base = pinned(new_place) if new_place else original
        problem = f"{self.name}: it was fitted to {original.name}"
        if base.revision is None and not Path(base.name).is_dir():
            raise ModelError(f"{problem}, which is gone", "name its new place with --base")
        same_commit = base == original and base.revision is not None
        if not same_commit and fingerprint(hub.weight_files(base)) != intervention.manifest.base_sha256:
            change = f"and {new_place} has other weights" if new_place else "whose weights have changed since"
            raise ModelError(f"{problem}, {change}", "fit it again with biasfix debias")
        return base

    def undebiased(self) -> "LanguageModel":
        plain = copy.copy(self)
        plain.intervention = None
        return plain

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the base model's weights."""
        return self.intervention.manifest.base_sha256 if self.intervention else fingerprint(hub.weight_files(self.base))

    @property
    def signature(self) -> str:
        name = self.base.name if self.base.revision else Path(self.base.name).name
        signature = f"model:{name}@{(self.base.revision or self.fingerprint)[:8]}"
        if manifest := self.intervention and self.intervention.manifest:
            signature += f"|debiased:{manifest.method},{manifest.bias or 'any'}@{manifest.sha256[:8]}"
        return signature

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = load_tokenizer(self.base)
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
        tokenizer.padding_side = "right"
        return tokenizer

    def encode(self, *texts: Any, special: bool = True, **options: Any) -> Any:
        """`special` adds tokens such as [CLS]. The name of a special token inside a text is read as plain text."""
        return self.tokenizer(*texts, add_special_tokens=special, split_special_tokens=True, **options)

    def ids(self, text: str, special: bool = False) -> Ids:
        return tuple(self.encode(text, special=special)["input_ids"])

    @property
    def start_id(self) -> int:
        """The token that comes before a causal model's text."""
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return int(token)
        raise ModelError(f"{self.base.name}: its tokenizer has no start or end token, so a first word has no score")

    @property
    def mask_id(self) -> int:
        if self.tokenizer.mask_token_id is None:
            raise ModelError(f"{self.base.name}: its tokenizer has no mask token", "pass a masked or causal model")
        return int(self.tokenizer.mask_token_id)

    @cached_property
    def max_tokens(self) -> int:
        positions = getattr(self.config, "max_position_embeddings", None) or 1 << 20
        unused = 2 if self.masked and self.tokenizer.pad_token_id == 1 else 0  # RoBERTa's positions start at 2
        return int(min(positions - unused, self.tokenizer.model_max_length))

    def require_fits(self, ids: Sequence[int], place: str) -> None:
        if len(ids) > self.max_tokens:
            raise InputError(f"{place}: {len(ids)} tokens, and {self.base.name} takes {self.max_tokens}", "shorten it")

    def load(self, head: Head, **options: Any) -> Any:
        """The model on the device, in float32, ready to evaluate. `options` override its configuration."""
        from biasfix.lm.model.applying import apply_intervention
        from biasfix.models.torch import models

        language = "AutoModelForMaskedLM" if self.masked else "AutoModelForCausalLM"
        auto_class = {"language": language, "classifier": "AutoModelForSequenceClassification", None: "AutoModel"}[head]
        try:
            model, report = models.pretrained_with_report(auto_class, self.base, **options)
        except BiasfixError:
            raise
        except Exception as error:  # safetensors has its own exception classes
            raise ModelError(f"{self.base.name}: cannot be loaded for this job ({first_line(error)})") from error
        # transformers would fill the missing weights with random numbers.
        missing = sorted(name for name in report["missing_keys"] if "pooler" not in name)
        if head == "classifier":  # this head is meant to be new
            missing = [name for name in missing if name.startswith(f"{model.base_model_prefix}.")]
        if missing:
            with_head = " that still has its language-modelling head" if head == "language" else ""
            message = f"{self.base.name}: it lacks weights such as {missing[0]}"
            raise ModelError(message, f"pass a pretrained model{with_head}")
        if self.intervention:
            apply_intervention(model, self.intervention, has_language_head=head == "language")
        return model.to(models.device()).eval()


def load_model(
    model: StrPath, *, head: Head = "language", base: StrPath | None = None, **options: Any
) -> tuple[Any, Any]:
    """A transformers model and its tokenizer. For a folder made by `biasfix debias`, the intervention is applied.

    `head` is "language", "classifier" (new, to be trained), or None for the hidden states alone. `base` says where the
    folder's base model is now. `options`, such as `num_labels`, go to `from_pretrained`.
    """
    if head not in ("language", "classifier", None):
        raise UsageError(f"head {head!r}: unknown", 'use "language", "classifier" or None')
    subject = LanguageModel(os.fspath(model), None if base is None else os.fspath(base))
    padding = {"pad_token_id": subject.tokenizer.pad_token_id} if head == "classifier" else {}
    return subject.load(head, **padding | options), subject.tokenizer
