"""The train command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from biasfix.cli import options
from biasfix.cli.messages import say, step_progress
from biasfix.core.errors import BiasfixError


def train(
    files: Annotated[
        list[Path],
        Argument(
            help="Rows of text, biased, labels, rewrite and group, or the shared task's files.", metavar="FILE..."
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The pack's folder.")],
    recipe: Annotated[
        Literal["default", "instruct", "paper"] | None,
        Option(help="Experts on encoders; on the instruction model, for vLLM; or as published, for a GPU."),
    ] = None,
    dev: Annotated[
        list[Path] | None, Option(help="Rows to report and calibrate on. Default: a tenth of the groups.")
    ] = None,
    tune: Annotated[
        list[Path] | None, Option(help="Labelled rows to tune submit's label thresholds on. Default: the --dev rows.")
    ] = None,
    part: Annotated[list[str] | None, Option(help="Train only this: a language code, or rewriter. Repeatable.")] = None,
    encoder: Annotated[
        list[str] | None, Option(help="The experts' base model for a language. Repeatable.", metavar="LANG=MODEL")
    ] = None,
    base: Annotated[str | None, Option(help="The instruction model.", metavar="MODEL")] = None,
    start: Annotated[
        str | None, Option("--from", help="Go on from this pack's adapters, such as default's.", metavar="PACK")
    ] = None,
    balance: Annotated[
        str | None, Option(help="Downsample the experts' rows, as rebalance does: 1.1 to 1.6.", metavar="STRATEGY")
    ] = None,
    balance_by: Annotated[
        str | None, Option(help="The field with the groups. Default: the gender spoken of.", metavar="FIELD")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Default: the recipe's.")] = None,
    learning_rate: Annotated[float | None, Option(min=1e-9, max=1, help="Default: the recipe's.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Default: the recipe's.")] = None,
    seed: options.Seed = 0,
    field: options.Field = None,
    encoding: options.Encoding = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace parts trained on other rows or settings.")] = False,
    as_json: options.Json = False,
) -> None:
    """Make a pack from labelled rows. After an interruption, the same command continues.

    Example: biasfix train rows.jsonl -o my-pack
    """
    from biasfix.moderation.packs.pack import Pack
    from biasfix.moderation.train.balance import Balance
    from biasfix.moderation.train.examples import hold_out, read_examples, unseen

    bases = {} if base is None else {"rewriter": base}
    for choice in encoder or []:
        lang, _, model = choice.partition("=")
        if not (model and lang.isalpha() and len(lang) <= 3):
            raise BiasfixError(f"--encoder {choice}: write it as LANG=MODEL, as in en=FacebookAI/roberta-base")
        bases[lang] = model
    if balance_by and not balance:
        raise BiasfixError("--balance-by: it names the groups for a strategy; add --balance")
    balanced = None if balance is None else Balance.of(balance, balance_by, files, field, encoding)
    earlier = None if start is None else Pack.open(start)
    examples = list(read_examples(files, field, encoding))
    if dev:
        held = list(read_examples(dev, field, encoding))
        apart = unseen(examples, held)
        if shared := len(examples) - len(apart):
            say(f"left out {shared} rows whose text or group is also in --dev")
        examples = apart
    else:
        examples, held = hold_out(examples, seed)
    tuning = unseen(list(read_examples(tune, field, encoding)), examples) if tune else held

    from biasfix.moderation.train import plan
    from biasfix.moderation.train.build import build

    chosen = plan.Options(part or [], bases, seed, epochs, batch_size, learning_rate, earlier, recipe, balanced)
    with step_progress() as progress:
        jobs = plan.plan(examples, output, chosen, progress, say)
        pack = build(jobs, output, earlier, overwrite, say)

    from biasfix.moderation.train import platt, report
    from biasfix.moderation.train.tuning import FEWEST, tuned

    langs = [part for job in jobs for part in job.parts if part in pack.manifest.experts]
    read = platt.readings(pack, held + [row for row in tuning if row.labels])
    # Without --tune, thresholds that a finished part already has are kept.
    pack = tuned(
        pack, tuning, read, [lang for lang in langs if tune or not pack.manifest.experts[lang].tuned_thresholds]
    )
    judged = platt.judge(pack, held, read)
    pack = platt.calibrated(pack, judged, langs)
    pack.save()
    if untuned := [lang for lang in langs if not pack.manifest.experts[lang].tuned_thresholds]:
        say(f"{', '.join(untuned)}: under {FEWEST} labelled rows to tune on, so submit will use untuned thresholds")
    figures = report.measure(judged)
    print(report.as_json(pack, figures) if as_json else report.as_text(pack, figures))
