"""The rebalance command."""

import sys
from typing import Annotated

from typer import Option

from biasfix.cli import options
from biasfix.cli import table_options as shared
from biasfix.cli.messages import discard_output, say, show
from biasfix.core.errors import BiasfixError
from biasfix.formats.read.rows import SUFFIXES, Format, suffix_of
from biasfix.stats.strategies import CUES, DIFFERING, TREES, Step, Strategy


def rebalance(
    file: shared.File,
    group: shared.Group,
    label: shared.Label,
    strategy: Annotated[list[str], Option(help="See below. Several are taken in order.", metavar="NAME")],
    speaker: shared.Speaker = None,
    drop_blank: Annotated[
        bool, Option("--drop-blank", help="Leave out rows with no group or label, instead of refusing.")
    ] = False,
    drop: shared.Drop = None,
    normalise: shared.Normalise = None,
    baselines: shared.Baselines = None,
    ignore: shared.Ignore = None,
    importances: shared.Importances = None,
    trees: shared.Trees = TREES,
    encoding: options.Encoding = None,
    input_format: options.InputFormat = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    seed: options.Seed = 0,
    as_json: Annotated[
        bool, Option("--json", help="Print the counts as JSON; the table then goes only to -o.")
    ] = False,
) -> None:
    """Make a training table fairer, by leaving out rows or predictors. It writes the format it read.

    Example: biasfix rebalance tokens.csv --group gender --label r --strategy trim-smaller-group -o fair.csv
    """
    chosen = Strategy.parse("+".join(strategy).replace(",", "+"))
    import numpy as np

    from biasfix.formats.read.opening import STDIN
    from biasfix.formats.write.targets import file_target
    from biasfix.tables.rebalance.applying import Applier
    from biasfix.tables.rebalance.choices import Needs, StrategyOptions
    from biasfix.tables.rebalance.dataset import Roles, load
    from biasfix.tables.rebalance.saving import save
    from biasfix.tables.rebalance.summary import Summary

    choices = StrategyOptions(drop or [], normalise or [], ignore or [], importances or [], baselines, trees, seed)
    choices.check_used(set(chosen.steps))
    output, inputs = None if output == STDIN else output, [file, *choices.importances, *filter(None, [baselines])]
    if (output_format or (output and SUFFIXES.get(suffix_of(output)))) is Format.TEXT:
        raise BiasfixError("plain text has no columns; name the output .csv, .tsv, .xlsx, .parquet, .json or .jsonl")
    with shared.opened(file, group, input_format, encoding, sheet, separator) as table:
        by_name = output and suffix_of(output) in (*SUFFIXES, ".xls", ".ods")
        form = output_format or (None if by_name or (as_json and not output) else table.source.format)
        where = file_target(output, form, inputs)
        needs = Needs(table, Roles.of(table, group, label, speaker), choices)
        for step in chosen.steps:
            needs.add(step)
        ranked = any(step in (*CUES, *DIFFERING) and step not in needs.importances for step in chosen.steps)
        roles = needs.roles if Step.NORMALISE in chosen.steps else Roles(needs.roles.groups, needs.roles.label, None)
        predictors, numbers = needs.predictors if ranked else [], needs.columns.get(Step.NORMALISE, [])
        data = load(table, roles, say, drop_blank=drop_blank, predictors=predictors, numbers=numbers)
        applier = Applier(data, needs, np.arange(len(data)))
        if ranked:
            applier.check(chosen)
        treated = applier(chosen)
        try:
            if output or not as_json:
                save(table, treated, where, inputs)
        except BrokenPipeError:
            discard_output()
            return
    summary = Summary(chosen, treated, needs.signature + [f"trees:{trees}"] * ranked)
    if as_json:
        show(summary, as_json)
    else:
        print(summary, file=sys.stdout if output else sys.stderr)
