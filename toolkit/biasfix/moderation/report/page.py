"""Rendering the page. Its content security policy allows only its own style and script, and no network request."""

import base64
import hashlib
from pathlib import Path

import jinja2

from biasfix.core.version import __version__
from biasfix.formats.write.escapes import printable
from biasfix.moderation.report.summary import BINS, ReportSummary

_HERE = Path(__file__).parent
_LANGUAGES = {"zh": "Chinese", "en": "English"}


def render_page(summary: ReportSummary, descriptions: dict[str, str], sources: list[str]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "sha256": lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
        "number": "{:,}".format,
        "share": _percentage,
    }
    template, style, script = ((_HERE / f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js"))
    names = {code: text[:1].upper() + text[1:] for code, text in descriptions.items()}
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
