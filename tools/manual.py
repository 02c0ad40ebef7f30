"""A MkDocs hook that gathers the repository's pages, and generates the two references."""

import subprocess
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files, set_exclusions

import avsr

ROOT = Path(__file__).parents[1]
PAGES = ("*.md", "docs/*", "egs/*/*.md", "egs/*/conf/*")


@event_priority(100)
def on_files(files: Files, config: MkDocsConfig) -> Files:
    kept = [each for each in files if each.src_dir != config.docs_dir]  # those of the theme
    for path in (path for pattern in PAGES for path in sorted(ROOT.glob(pattern))):
        name = path.relative_to(ROOT).as_posix()
        kept.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    kept.append(File.generated(config, "commands.md", content=command_reference()))
    kept.append(File.generated(config, "api.md", content=api_reference()))
    set_exclusions(kept, config)
    return Files(kept)


def command_reference() -> str:
    command = [sys.executable, "-m", "typer", "avsr.cli.main", "utils", "docs", "--name", "avsr"]
    return subprocess.check_output([*command, "--title", "Command reference"], text=True)


def api_reference() -> str:
    names = [*avsr.__all__, "transcribe.transcriber.Transcriber", "score.scores.Scores"]
    return "# Python reference\n\n" + "\n\n".join(f"::: avsr.{name}" for name in names)
