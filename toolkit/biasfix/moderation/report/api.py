"""The report command's page. Its content security policy allows its own style and script, and no network request."""

import base64
import hashlib
from pathlib import Path
from typing import Unpack

import jinja2

from biasfix.core.arguments import public_function, require_range
from biasfix.core.files import StrPath
from biasfix.core.progress import Progress, log, no_progress
from biasfix.core.version import __version__
from biasfix.formats.arguments import Files, InputOptions, open_inputs
from biasfix.formats.progress import RowCounter
from biasfix.formats.write.destination import destination, reserved
from biasfix.formats.write.escapes import printable
from biasfix.moderation.columns import deciding_field_names
from biasfix.moderation.packs.manifest import Label
from biasfix.moderation.packs.pack import Pack
from biasfix.moderation.report.rows import JudgedRow
from biasfix.moderation.report.summary import BINS, ReportSummary

_HERE = Path(__file__).parent
_LANGUAGES = {"zh": "Chinese", "en": "English"}


@public_function
def report(
    files: Files,
    output: StrPath,
    *,
    max_rows: int = 20_000,
    prefix: str = "",
    pack: StrPath = "default",
    progress: Progress = no_progress,
    **input_options: Unpack[InputOptions],
) -> ReportSummary:
    """Write one HTML page about the output of detect, classify or rewrite, and return the page's counts.

    The page lists the `max_rows` flagged rows with the highest scores. `prefix` and `field` must be those of the run.
    """
    require_range("--max-rows", max_rows, 0)
    inputs = open_inputs(files, several_fields=True, **input_options)
    inputs.field_named_in = deciding_field_names(prefix)
    labels = Pack.open(pack).manifest.labels
    summary = ReportSummary(max_rows)
    advance = RowCounter(progress)
    with reserved(path := Path(output), inputs.paths), destination(path, inputs.paths) as out:
        for rows in inputs.batches(inputs.rows(), size=1000):
            for row in rows:
                summary.add(JudgedRow(row, prefix))
            advance(rows)
        page = _render_page(summary, labels, [source.name for source in inputs.sources])
        out.write(page.encode(errors="backslashreplace"))
    if summary.flagged > max_rows:
        log.warning("the page counts all rows, and lists %d of %d flagged; see --max-rows", max_rows, summary.flagged)
    return summary


def _render_page(summary: ReportSummary, labels: dict[str, Label], sources: list[str]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "sha256": lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
        "number": "{:,}".format,
        "share": _percentage,
    }
    template, style, script = ((_HERE / f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js"))
    names = {code: label.description[:1].upper() + label.description[1:] for code, label in labels.items()}
    names |= {label: label for _, label in summary.labels if label and label not in names}
    langs = [lang for lang, _ in summary.judged.most_common()]
    rates = [
        (name, [summary.labels[lang, label] for lang in langs])
        for label, name in [(None, "Any category"), *names.items()]
    ]
    return environment.from_string(template).render(
        summary=summary,
        listed=summary.listed,
        judged=summary.judged.total(),
        languages=[(_LANGUAGES.get(lang, lang), summary.judged[lang]) for lang in langs],
        names=names,
        rates=rates,
        bins=[(summary.bins[index, False], summary.bins[index, True]) for index in range(BINS)],
        title=printable(sources[0]) + (f" and {len(sources) - 1} more" if sources[1:] else ""),
        style=style,
        script=script,
        version=__version__,
    )


def _percentage(part: int, total: int) -> str:
    decimals = 2 if 0 < part < total / 100 else 1
    return f"{part / total:.{decimals}%}" if total else "–"
