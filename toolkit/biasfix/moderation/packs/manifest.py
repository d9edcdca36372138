"""The manifest of a pack. docs/packs.md describes the format."""

from typing import Annotated, Any, Self

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from biasfix.models.hub import Base

FORMAT = 1
VERDICT = "biased"
REWRITER = "rewriter"
CRITIC = "-critic"  # after a language, it names that language's critic
TARGETS = ("women", "men", "trans", "both")
JUDGEMENTS = ("accepted", "needless", "biased", "garbled", "unfaithful", "reversed")  # a critic's outputs
DECLINES = {"needless": "OK", "impossible": "NONE"}  # what the rewriter answers in place of a rewrite

Probability = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


class Label(Struct, frozen=True):
    description: str
    cue: str  # the word that the rewriter is told


class Adapters(Struct, frozen=True, kw_only=True):
    """LoRA adapters on one base model, and where they came from."""

    base: Base
    weights: Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
    sha256: str
    rank: Count
    alpha: Count
    targets: list[str]
    layers: list[int]
    rows: int
    data: str  # hash of the training rows
    settings: dict[str, float]
    continues: str | None = None  # the sha256 of the weights that training began from

    @property
    def lora_settings(self) -> dict[str, Any]:
        task = "CAUSAL_LM" if isinstance(self, InstructExperts | Rewriter) else "SEQ_CLS"
        return lora_settings(self.base, task, self.rank, self.alpha, self.targets, self.layers)


class Heads(Struct, frozen=True, kw_only=True):
    """Linear layers on the states that an encoder's experts share: the exit, the words, the target and the probe."""

    exit_layers: Count  # the exit reads the output of so many layers
    exit_below: Probability = 0.0  # a sentence that the exit scores lower skips the other layers
    # Whether the training rows had neighbours, marked words and targets.
    context: bool
    words: bool
    target: bool
    probe: bool = False  # it has one, which gives `submit` its labels


class Experts(Adapters, frozen=True, kw_only=True, tag="encoder", tag_field="kind"):
    """Voters for one language. Their outputs are the verdict, then the pack's labels in order."""

    count: Count
    shared_layers: Count
    thresholds: dict[str, Probability]
    tuned_thresholds: dict[str, Probability] = {}  # for `submit`: each label's, and optionally the verdict's
    calibration: tuple[Annotated[float, Meta(gt=0)], float] | None = None  # the scale and shift of the verdict's logit
    heads: Heads | UnsetType = UNSET  # not None, which would change the hash of every manifest without heads

    @property
    def lower_layers(self) -> int:
        """How many of the shared layers every sentence passes through."""
        return self.heads.exit_layers if self.heads else self.shared_layers

    def without_exit(self) -> Self:
        return replace(self, heads=replace(self.heads, exit_below=0.0)) if self.heads else self


class InstructExperts(Experts, frozen=True, kw_only=True, tag="instruct"):
    """Voters on an instruction model. Several languages may name the same weights."""

    shared_layers: Annotated[int, Meta(ge=0)]
    # The base model's chat template, rendered around the sentence.
    before: str
    after: str
    answers: list[Annotated[int, Meta(ge=0)]]  # the tokens for no, for yes, and for each label


class ConfidenceWeights(Struct, frozen=True, kw_only=True):
    """The log odds that a judge accepts a draft are a weighted sum of these."""

    critic: float = 1.0  # the critic's own log odds
    surprise: float = -0.2  # `Draft.surprise`
    flag: float = 0.0  # the log odds of the experts' score for the original
    length: float = 0.0  # the log of the original's characters
    constant: float = 0.0


class Critic(Adapters, frozen=True, kw_only=True):
    """The judge of one language's drafts. Its outputs are `JUDGEMENTS`."""

    confidence: ConfidenceWeights = ConfidenceWeights()


class Rewriter(Adapters, frozen=True, kw_only=True):
    languages: list[str]
    # The base model's chat template, rendered around the sentence; `before` holds "{categories}".
    before: str
    after: str
    stop: int
    temperatures: list[Annotated[float, Meta(ge=0)]] = []  # empty means the default ones
    similarity: Base | UnsetType = UNSET  # for `score`, in place of the usual model
    # Packs of release 0.1.0 have these. Nothing reads them, but journals store a hash of the whole manifest.
    min_similarity: float | UnsetType = UNSET
    max_surprise: float | UnsetType = UNSET
    proofreaders: Any = UNSET


class Manifest(Struct, frozen=True, kw_only=True):
    format: int
    labels: dict[str, Label]
    experts: dict[str, Experts | InstructExperts] = {}
    rewriter: Rewriter | None = None
    critics: dict[str, Critic] | UnsetType = UNSET  # by language

    @property
    def parts(self) -> dict[str, Experts | Rewriter | Critic]:
        critics = {lang + CRITIC: critic for lang, critic in (self.critics or {}).items()}
        return {**self.experts, **({REWRITER: self.rewriter} if self.rewriter else {}), **critics}

    def problem(self) -> str | None:
        """How the experts disagree with the labels, if they do."""
        for lang, experts in self.experts.items():
            missing = {VERDICT, *self.labels} - experts.thresholds.keys()
            if experts.tuned_thresholds:
                missing |= self.labels.keys() - experts.tuned_thresholds.keys()
            if missing:
                return f"the {lang} experts have no threshold for {min(missing)}"
            if experts.lower_layers > experts.shared_layers:
                return f"the {lang} experts' exit lies above their shared layers"
            if isinstance(experts, InstructExperts) and len(set(experts.answers)) != 2 + len(self.labels):
                return f"the {lang} experts need `answers`: a token for no, yes and each label"
        return None


def lora_settings(
    base: Base, task: str, rank: int, alpha: int, targets: list[str], layers: list[int]
) -> dict[str, Any]:
    """The arguments of `peft.LoraConfig`. `task` is SEQ_CLS or CAUSAL_LM."""
    return {
        "task_type": task,
        "base_model_name_or_path": base.name,
        "revision": base.revision,
        "r": rank,
        "lora_alpha": alpha,
        "target_modules": targets,
        "layers_to_transform": layers,
        "modules_to_save": ["classifier", "pooler"] if task == "SEQ_CLS" else None,
    }
