"""The rebalance command."""

import sys
from typing import Annotated

from typer import Context, Option

from biasfix.cli import options
from biasfix.cli import table_options as shared
from biasfix.cli.messages import discard_output, show
from biasfix.formats.read.opening import STDIN
from biasfix.stats.strategies import TREES


def rebalance(
    context: Context,
    file: shared.File,
    group: shared.Group,
    label: shared.Label,
    strategy: Annotated[list[str], Option(help="See below. Several are applied in order.", metavar="NAME")],
    speaker: shared.Speaker = None,
    drop_blank: Annotated[bool, Option("--drop-blank", help="Leave out rows that have no group or label.")] = False,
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
    as_json: Annotated[bool, Option("--json", help="Print the counts as JSON. Only -o gets the table.")] = False,
) -> None:
    """Make a training table fairer by removing rows or predictors. The output has the input's format.

    Example: biasfix rebalance tokens.csv --group gender --label r --strategy trim-smaller-group -o fair.csv
    """
    from biasfix.tables.rebalance import api

    arguments = {name: value for name, value in context.params.items() if name != "as_json"}
    prints_table = output in (None, STDIN)
    if prints_table:
        arguments["output"] = None if as_json else STDIN
    try:
        result = api.rebalance(**arguments)
    except BrokenPipeError:
        discard_output()
        return
    if prints_table and not as_json:
        print(result, file=sys.stderr)
    else:
        show(result, as_json)
