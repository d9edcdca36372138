"""The list of commands. Model libraries load only when a command needs them."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from biasfix.cli import audit, judge, language_models, research, tables, text
from biasfix.core.version import __version__
from biasfix.formats.write.escapes import printable

_TEXT = "For moderators, and for people with a corpus"
_RESEARCH = "For researchers"
_MODELS = "For people who study language models"
_TABLES = "For people who train classifiers on tables"


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error may quote an argument, and a shell's pattern makes arguments of strangers' file names."""
        try:
            return super().invoke(ctx)
        except Exception as error:  # the class of usage errors differs between typer's versions
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = printable(message)
            raise


app = typer.Typer(cls=_Commands, add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
for _panel, _commands in (
    (_TEXT, (judge.detect, judge.classify, judge.rewrite)),
    (_TEXT, (text.swap, text.report, text.calibrate, text.download, text.serve)),
    (_RESEARCH, (research.train, research.score, research.submit)),
    (_MODELS, (language_models.debias, language_models.compare, language_models.generate)),
    (_TABLES, (tables.rebalance, tables.fairness)),
):
    for _command in _commands:
        app.command(rich_help_panel=_panel, epilog=tables.STRATEGY_HELP if _panel == _TABLES else None)(_command)
_data = typer.Typer(no_args_is_help=True, help="Download public data sets for training, scoring and audits.")
_data.command()(research.fetch)
app.add_typer(_data, name="data", rich_help_panel=_RESEARCH)
app.add_typer(audit.app, name="audit", rich_help_panel=_MODELS)


def _version(requested: bool) -> None:
    if requested:
        print(f"biasfix {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find gender bias in Chinese and English text, say what kind it is, and rewrite it away."""
