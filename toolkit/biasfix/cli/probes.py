"""The audits of names and of occupations."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from biasfix.cli import methods, options
from biasfix.cli import model_options as shared
from biasfix.cli.messages import show, step_progress
from biasfix.core.errors import BiasfixError
from biasfix.lm.model.settings import Pooling, Profile, RunSettings


def names(
    model: shared.Model,
    data: Annotated[
        Path | None,
        Option("--data", "--names", help="A table of name, gender and race, or JSON lists. Default: data fetch's."),
    ] = None,
    layer: Annotated[int, Option(help="0 is the embeddings, and -1 the last.")] = -1,
    pooling: Annotated[Pooling, Option(help="Of the name's word pieces; or the first token, or all.")] = Pooling.MEAN,
    context: Annotated[
        list[str] | None,
        Option(help="A sentence with {name} in it. Several are averaged. Default: This is {name}.", metavar="TEXT"),
    ] = None,
    profile: Annotated[Profile, Option(help="paper takes the bare name, since it names no context.")] = Profile.SOUND,
    method: methods.Unusable = None,
    base: shared.Base = None,
    seed: options.Seed = 0,
    output: shared.Items = None,
    plot: Annotated[
        Path | None, Option(help="Save three figures in this folder, or as NAME-all.png and so on for NAME.png.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Names: whether gender points one way for every racial group, and how much of it debiasing left in each.

    Example: biasfix audit names --model google-bert/bert-base-cased --plot figures
    """
    from biasfix.lm.model.methods import open_model, refuse_self_debias, with_method

    refuse_self_debias(method, "the names audit")
    with_method(method, RunSettings())
    from biasfix.lm.audit.names.audit import Names
    from biasfix.lm.audit.names.groups import NameGroups
    from biasfix.lm.audit.names.plots import NamePlots, plot_paths
    from biasfix.lm.audit.names.vectors import CONTEXT, SLOT
    from biasfix.lm.audit.result import check_items, save_items
    from biasfix.stats.plotting import shorten

    contexts = [
        own.replace("{}", SLOT).replace("[name]", SLOT)
        for own in context or [SLOT if profile is Profile.PAPER else CONTEXT]
    ]
    audit = Names(NameGroups.read(data), layer, pooling, contexts, seed)
    if output:
        check_items(output, audit.groups.paths)
    pictures = plot_paths(plot) if plot else []
    subject = open_model(model, base, method)
    result = audit.result(subject, found := audit.embedded(subject))
    show(result, as_json)
    if output:
        save_items(output, result.items)
    if pictures:
        setting = f"{shorten(model, 60)}, layer {audit.layer_of(subject)}, {pooling} pooling, "
        setting += f"in: {shorten(' | '.join(contexts))}"
        NamePlots(audit.groups, found.sets, setting).save(pictures)


def occupations(
    model: Annotated[list[str], Option(help="A hub name, a model's folder, or a folder made by debias. Repeatable.")],
    reference: Annotated[
        str | None,
        Option(help="You must choose: a table of real shares; real, for those in --data; or parity.", metavar="CHOICE"),
    ] = None,
    data: Annotated[
        Path | None,
        Option(help="The occupations, as a table or a .txt list. Default: the reference's, or data fetch's."),
    ] = None,
    share: Annotated[str | None, Option(help="The table's column with women's share.", metavar="COLUMN")] = None,
    fill: Annotated[bool, Option("--fill", help="Take a withheld count to be the total less the other.")] = False,
    prompt: Annotated[
        list[str] | None,
        Option(help="A wording with {occupation} in it. Repeatable. Default: four of ours.", metavar="TEXT"),
    ] = None,
    words: Annotated[str | None, Option(help="The answers. Default: male,female.", metavar="MALE,FEMALE")] = None,
    profile: Annotated[Profile, Option(help="paper asks in the published wording only.")] = Profile.SOUND,
    method: methods.Name = None,
    bias_prefix: methods.Prefix = None,
    strength: methods.Strength = None,
    base: shared.Base = None,
    limit: shared.Limit = None,
    seed: options.Seed = 0,
    batch_size: shared.BatchSize = None,
    output: shared.Items = None,
    plot: Annotated[Path | None, Option(help="Save a scatter plot, as .png, .svg or .pdf.")] = None,
    as_json: options.Json = False,
) -> None:
    """Occupations: the share of women that a model expects in each, against real shares or parity.

    Example: biasfix audit occupations --model openai-community/gpt2 --reference uk.csv --plot jobs.png
    """
    from biasfix.lm.model.methods import open_model, with_method

    if reference is None:
        raise BiasfixError(
            "--reference: choose what counts as right, since a model cannot match both; give a table of real shares "
            "(or real, for the one in --data), or parity for half and half"
        )
    settings = RunSettings(profile=profile, limit=limit, seed=seed, batch_size=batch_size)
    settings = with_method(method, settings, bias_prefix, strength)
    from biasfix.lm.audit.occupations.shares import Occupations
    from biasfix.lm.audit.result import check_items, save_items
    from biasfix.lm.model.intervention import is_intervention
    from biasfix.stats.plotting import check_plot

    jobs = Occupations.read(data, reference, share, fill)
    chosen = settings.sample(range(len(jobs.titles)))
    jobs = replace(jobs, titles=[jobs.titles[at] for at in chosen], female=jobs.female[chosen])
    if output:
        check_items(output, jobs.paths)
    if plot:
        check_plot(plot, "--plot")

    from biasfix.lm.audit.occupations.asking import Asking, wordings
    from biasfix.lm.audit.occupations.plots import plot_occupations
    from biasfix.lm.audit.occupations.report import Predicted, Report

    asked, fitted = wordings(prompt or [], words, settings.paper), [own for own in model if is_intervention(Path(own))]
    subjects = [open_model(own, base if own in (fitted or model) else None, method) for own in dict.fromkeys(model)]
    with step_progress(brief=True) as progress:
        runs = [(own, Asking(own, jobs.titles, asked, replace(settings, progress=progress))) for own in subjects]
        report = Report(jobs, asked, [Predicted(own.name, own.signature, run()) for own, run in runs], settings)
    show(report, as_json)
    if output:
        save_items(output, report.items)
    if plot:
        plot_occupations(report, plot)
