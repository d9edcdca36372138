"""Downloading a pack's models ahead of time."""

from pathlib import Path

from biasfix.core.files import StrPath
from biasfix.core.progress import log
from biasfix.models import hub
from biasfix.moderation.packs.pack import Pack


def download(pack: StrPath = "default") -> dict[str, Path]:
    """Download every model that a pack needs, so that all later runs work offline. Return each model's folder."""
    folders = {}
    for base in Pack.open(pack).manifest.bases:
        size = sum(path.stat().st_size for path in hub.fetch_all(base))
        log.info("%s: ready, %d MB", base.name, size // 1_000_000)
        folders[base.name] = hub.folder(base)
    return folders
