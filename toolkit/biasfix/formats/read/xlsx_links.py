"""A sheet's hyperlinks, which openpyxl leaves out when it streams."""

import re
from typing import Any
from xml.parsers import expat

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils.cell import range_boundaries

MAX_LINKS = 65_530  # Excel's limit for a sheet
_FORMULA = re.compile(r'=\s*HYPERLINK\(\s*"([^"]*)"\s*[,;)]', re.IGNORECASE)


def sheet_links(sheet: Any) -> dict[tuple[int, int], str]:
    """Each link by the row and column of its first cell, from 1. Links to places in the workbook are left out."""
    archive, path = sheet.parent._archive, sheet._worksheet_path
    if get_rels_path(path) not in archive.namelist():
        return {}
    targets = {relation.Id: relation.Target for relation in get_dependents(archive, get_rels_path(path))}
    links: dict[tuple[int, int], str] = {}

    def start(name: str, attributes: dict[str, str]) -> None:
        if name.endswith(" hyperlink") and len(links) < MAX_LINKS:
            named = {key.rpartition(" ")[2]: value for key, value in attributes.items()}
            if target := targets.get(named.get("id")):
                column, row, *_ = range_boundaries(named["ref"])
                links[row or 1, column or 1] = target + (f"#{named['location']}" if named.get("location") else "")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = start
    with archive.open(path) as content:
        parser.ParseFile(content)
    return links


def formula_link(formula: Any) -> str | None:
    return match[1] if isinstance(formula, str) and (match := _FORMULA.match(formula)) else None
