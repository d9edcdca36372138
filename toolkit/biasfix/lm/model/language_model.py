"""The model under study: a masked or causal one, with or without an intervention."""

import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from biasfix.core.errors import BiasfixError, first_line
from biasfix.core.extras import require_extra
from biasfix.lm.model.intervention import Intervention, fingerprint, is_intervention
from biasfix.models import hub
from biasfix.models.hub import Base, pinned

Ids = tuple[int, ...]
Head = Literal["language", "classifier", None]
_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "tokenizer.model")
_TOKENIZER_EXTRAS = ("tokenizer_config.json", "special_tokens_map.json", "merges.txt")


class LanguageModel:
    """`model` is a hub name, a model's folder or an intervention's. `base` says where the latter's model now is."""

    def __init__(self, model: str, base: str | None = None) -> None:
        require_extra("torch", "loading a language model")
        import transformers

        self.name = model
        self.intervention = Intervention.open(Path(model)) if is_intervention(Path(model)) else None
        if base and not self.intervention:
            raise BiasfixError(f"--base {base}: it is for a folder made by debias, and {model} is not one")
        self.base = self._base_of(self.intervention, base) if self.intervention else pinned(model)
        transformers.logging.set_verbosity_error()
        try:
            self.config = transformers.AutoConfig.from_pretrained(hub.folder(self.base))
        except (OSError, ValueError) as error:
            raise BiasfixError(
                f"{self.base.name}: not a model that transformers knows ({first_line(error)})"
            ) from error
        self.masked = self._is_masked()

    def _base_of(self, intervention: Intervention, named: str | None) -> Base:
        fitted = intervention.manifest.base
        base = pinned(named) if named else fitted
        if base.revision is None and not Path(base.name).is_dir():
            raise BiasfixError(
                f"{self.name}: it was fitted to {base.name}, which is gone; name its new place with --base"
            )
        same = base == fitted and base.revision is not None
        if not same and fingerprint(hub.weight_files(base)) != intervention.manifest.base_sha256:
            what = (
                f"{fitted.name}, and {named} has other weights" if named else f"other weights than {base.name} now has"
            )
            raise BiasfixError(f"{self.name}: it was fitted to {what}; fit it again with biasfix debias")
        return base

    def undebiased(self) -> "LanguageModel":
        plain = copy.copy(self)
        plain.intervention = None
        return plain

    def _is_masked(self) -> bool:
        from transformers.models.auto import modeling_auto

        kind, made_as = self.config.model_type, " ".join(self.config.architectures or [])
        masked = kind in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
        if self.config.is_encoder_decoder or not (masked or kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES):
            raise BiasfixError(
                f"{self.base.name}: a {kind} model is neither masked nor causal; give one such as BERT or GPT-2"
            )
        return masked and not getattr(self.config, "is_decoder", False) and "CausalLM" not in made_as

    @cached_property
    def fingerprint(self) -> str:
        """Of the base model's weights."""
        return self.intervention.manifest.base_sha256 if self.intervention else fingerprint(hub.weight_files(self.base))

    @property
    def signature(self) -> str:
        base = self.base
        model = (
            f"{base.name}@{base.revision[:8]}" if base.revision else f"{Path(base.name).name}@{self.fingerprint[:8]}"
        )
        fitted = self.intervention and self.intervention.manifest
        return f"model:{model}" + (
            f"|debiased:{fitted.method},{fitted.bias or 'any'}@{fitted.sha256[:8]}" if fitted else ""
        )

    @cached_property
    def tokenizer(self) -> Any:
        import transformers

        if not any(hub.fetch(self.base, name, required=False) for name in _TOKENIZER_FILES):
            raise BiasfixError(f"{self.base.name}: no tokenizer there; save the model's tokenizer beside it")
        for name in _TOKENIZER_EXTRAS:
            with suppress(BiasfixError):  # offline, with a cache that another program filled
                hub.fetch(self.base, name, required=False)
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(hub.folder(self.base))
        except Exception as error:  # the tokenizers library raises plain exceptions
            raise BiasfixError(f"{self.base.name}: its tokenizer cannot be loaded ({first_line(error)})") from error
        if loaded.pad_token is None:
            loaded.pad_token = loaded.eos_token or loaded.unk_token
        loaded.padding_side = "right"
        return loaded

    def encode(self, *texts: Any, special: bool = True, **options: Any) -> Any:
        """A special token's name in a text stays text."""
        return self.tokenizer(*texts, add_special_tokens=special, split_special_tokens=True, **options)

    def ids(self, text: str, special: bool = False) -> Ids:
        return tuple(self.encode(text, special=special)["input_ids"])

    @property
    def start_id(self) -> int:
        """The token that stands before a causal model's text."""
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return int(token)
        raise BiasfixError(f"{self.base.name}: its tokenizer has no start or end token, so a first word has no score")

    @property
    def mask_id(self) -> int:
        if self.tokenizer.mask_token_id is None:
            raise BiasfixError(f"{self.base.name}: its tokenizer has no mask token; give a masked or causal model")
        return int(self.tokenizer.mask_token_id)

    @cached_property
    def max_tokens(self) -> int:
        """In tokens. RoBERTa's positions start at 2."""
        positions = getattr(self.config, "max_position_embeddings", None) or 1 << 20
        unused = 2 if self.masked and self.tokenizer.pad_token_id == 1 else 0
        return int(min(positions - unused, self.tokenizer.model_max_length))

    def require_fits(self, ids: Sequence[int], place: str) -> None:
        if len(ids) > self.max_tokens:
            raise BiasfixError(f"{place}: {len(ids)} tokens, and {self.base.name} takes {self.max_tokens}; shorten it")

    def load(self, head: Head, **options: Any) -> Any:
        """On the device, in float32, ready to evaluate. `options` override the model's configuration."""
        from biasfix.lm.model.applying import compose
        from biasfix.models.torch import models

        language = "AutoModelForMaskedLM" if self.masked else "AutoModelForCausalLM"
        auto_class = {"language": language, "classifier": "AutoModelForSequenceClassification", None: "AutoModel"}[head]
        try:
            model, report = models.pretrained_with_report(auto_class, self.base, **options)
        except Exception as error:  # safetensors has errors of its own
            if isinstance(error, BiasfixError):
                raise
            raise BiasfixError(f"{self.base.name}: cannot be loaded for this ({first_line(error)})") from error
        # transformers fills in what is missing with random numbers.
        missing = sorted(name for name in report["missing_keys"] if "pooler" not in name)
        if head == "classifier":  # its head is new
            missing = [name for name in missing if name.startswith(f"{model.base_model_prefix}.")]
        if missing:
            raise BiasfixError(
                f"{self.base.name}: it lacks weights such as {missing[0]}; "
                f"give a pretrained model{' that still has its language-modelling head' if head == 'language' else ''}"
            )
        if self.intervention:
            compose(model, self.intervention, head == "language")
        return model.to(models.device()).eval()


def load_model(
    model: str | os.PathLike[str],
    *,
    head: Head = "language",
    base: str | os.PathLike[str] | None = None,
    **options: Any,
) -> tuple[Any, Any]:
    """A transformers model and its tokenizer. For a folder made by `biasfix debias`, the intervention is in place.

    `head` is "language", "classifier" (new, to be trained), or None for the hidden states alone. `base` says where the
    folder's base model now is. `options`, such as `num_labels`, go to `from_pretrained`.
    """
    if head not in ("language", "classifier", None):
        raise BiasfixError(f'head {head!r}: use "language", "classifier" or None')
    subject = LanguageModel(os.fspath(model), None if base is None else os.fspath(base))
    padding = {"pad_token_id": subject.tokenizer.pad_token_id} if head == "classifier" else {}
    return subject.load(head, **padding | options), subject.tokenizer
