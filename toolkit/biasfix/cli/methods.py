"""An audit's --method, and the options of Self-Debias that go with it."""

from typing import Annotated

from typer import Option

Name = Annotated[str | None, Option(help="self-debias, which needs no fitting. For the other methods, see debias.")]
Unusable = Annotated[str | None, Option(hidden=True)]  # accepted only so that the error can say why it has no use
Prefix = Annotated[str | None, Option(help="A Self-Debias prefix to use in place of the shipped one.", metavar="TEXT")]
Strength = Annotated[float | None, Option(help="How strongly Self-Debias damps biased tokens. Default: 50.")]
