"""The debias command."""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Argument, Option

from biasfix.cli import model_options as shared
from biasfix.cli import options
from biasfix.cli.messages import step_progress
from biasfix.core.errors import BiasfixError
from biasfix.formats.write.escapes import printable
from biasfix.lm.model.intervention import PROJECTIONS, Manifest, Method, check_folder
from biasfix.lm.model.settings import Profile, RunSettings

_PROJECTIONS, _RETRAINING = (dict[str, Any](rich_help_panel=name) for name in ("Projections", "Retraining"))
_FIGURES = {
    "variance_removed": "The direction holds {variance_removed:.1f}% of the variance between the copies.",
    "probe_after": "A fresh linear probe is right on {probe_before:.1f}% of held-out sentences before, and on "
    "{probe_after:.1f}% after; on {probe_from_fitted:.1f}% if it learns only from the sentences that were fitted on. "
    "Chance is {probe_chance:.1f}%, and a larger corpus gets nearer to it. Dimensions removed: {dimensions}.",
    "loss_after": "The loss on held-out text went from {loss_before:.3f} to {loss_after:.3f}.",
}


def debias(
    model: Annotated[str, Option(help="A masked or causal model's hub name or folder.")],
    method: Annotated[
        str, Option(help="sentence-debias, inlp, leace; cda, dropout; or control, which is cda without the swap.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to save it in.")],
    files: Annotated[
        list[Path] | None, Argument(help="The corpus; - or none is standard input.", metavar="[FILE]...")
    ] = None,
    data: Annotated[list[Path] | None, Option(help="The corpus, in place of FILE. Repeatable.")] = None,
    bias: Annotated[str, Option(help="gender, race or religion.")] = "gender",
    profile: shared.Profiles = Profile.SOUND,
    field: options.Field = None,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    limit: Annotated[
        int | None,
        Option(min=0, help="The most sentences of each group; 0 takes all. Default: 10,000.", **_PROJECTIONS),
    ] = None,
    rounds: Annotated[int | None, Option(min=1, help="For INLP. Default: until chance.", **_PROJECTIONS)] = None,
    lora: Annotated[bool, Option("--lora", help="Train and save a small adapter only.", **_RETRAINING)] = False,
    steps: Annotated[int | None, Option(min=1, help="Default: one epoch, up to 2,000.", **_RETRAINING)] = None,
    block_size: Annotated[int | None, Option(min=8, help="Tokens in a block. Default: 128.", **_RETRAINING)] = None,
    learning_rate: Annotated[
        float | None, Option(min=1e-9, max=1, help="Default: 5e-5, or 3e-4 with --lora.", **_RETRAINING)
    ] = None,
    dropout: Annotated[
        float | None, Option(min=0, max=0.9, help="The rate for --method dropout. Default: the paper's.", **_RETRAINING)
    ] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Blocks in a step (16), or sentences at once.")] = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the intervention in the folder.")] = False,
    as_json: options.Json = False,
) -> None:
    """Fit a debiasing method to a model, on a corpus. After an interruption, the same command continues training.

    Example: biasfix debias wiki.txt --model google-bert/bert-base-uncased --method inlp -o bert-inlp
    """
    from biasfix.formats.read.inputs import Inputs
    from biasfix.lm.debias.corpus import Corpus
    from biasfix.lm.debias.examples import FEWEST
    from biasfix.lm.debias.groups import Groups

    chosen = _method(method)
    retraining = {
        "--lora": lora or None,
        "--steps": steps,
        "--block-size": block_size,
        "--learning-rate": learning_rate,
    }
    unused = retraining if chosen in PROJECTIONS else {"--limit": limit}
    unused |= {} if chosen is Method.INLP else {"--rounds": rounds}
    unused |= {} if chosen is Method.DROPOUT else {"--dropout": dropout}
    if flags := [flag for flag, value in unused.items() if value is not None]:
        raise BiasfixError(f"{flags[0]}: it has no use in --method {chosen}; leave it out")
    if limit and limit < FEWEST:
        raise BiasfixError(f"--limit {limit}: too few to fit on; give {FEWEST} or more")
    Groups(bias)
    check_folder(output, overwrite)
    given = Inputs([*(files or []), *(data or [])], None, field, encoding, input_format, sheet, separator)

    from biasfix.lm.model.language_model import LanguageModel

    if (subject := LanguageModel(model)).intervention:
        raise BiasfixError(f"{model}: it is debiased already; give its base model, {subject.base.name}")
    name = given.sources[0].name if len(given.sources) == 1 else "the corpus"
    corpus = Corpus.of(name, given.rows(), seed)

    from biasfix.lm.debias.fitting import fit
    from biasfix.lm.debias.retraining import Schedule

    schedule = Schedule(steps=steps, block_size=block_size, learning_rate=learning_rate, dropout=dropout, lora=lora)
    with step_progress(brief=True) as progress:
        settings = RunSettings(
            profile=profile, bias=bias, limit=limit, seed=seed, batch_size=batch_size, progress=progress
        )
        manifest = fit(subject, corpus, chosen, settings, schedule, rounds, output, overwrite).manifest
    print(_summary(manifest, subject.signature, output, as_json))


def _method(name: str) -> Method:
    if name == "self-debias":
        raise BiasfixError("--method self-debias: it needs no fitting; give it to audit, or use generate")
    if name not in list(Method):
        raise BiasfixError(f"--method {name}: unknown; choose from {', '.join(Method)}")
    return Method(name)


def _summary(manifest: Manifest, model: str, folder: Path, as_json: bool) -> str:
    headline, score = next(iter(manifest.figures.items()))
    settings = {"bias": manifest.bias or "any", "profile": manifest.profile} | manifest.settings
    signature = "|".join([manifest.method, model, *(f"{name}:{value}" for name, value in settings.items())])
    if as_json:
        figures = {"score": score, "signature": signature} | msgspec.to_builtins(manifest)
        return json.dumps(figures, ensure_ascii=False, indent=2)
    lines = [_FIGURES[headline].format(**manifest.figures), signature]
    return printable("\n".join([*lines, f"Saved in {folder}; biasfix compare shows what it gained and what it cost."]))
