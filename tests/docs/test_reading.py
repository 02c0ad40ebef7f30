"""What can be checked of the manual without running it: options, configs, keys and links."""

import re
import shutil
import sys
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from avsr.config import shipped_configs
from avsr.models.summary import summarise
from avsr.recipe.experiment import Experiment
from avsr.train.config import ExperimentConfig
from tests.docs.checkout import Checkout, as_typed
from tests.docs.excuses import EXCUSES
from tests.docs.pages import PAGES, ROOT, headings, spans, steps
from tests.docs.parsing import PARSED, only_names, parse

FILE_ENDINGS = {"txt", "scp", "json", "safetensors", "onnx", "model", "py", "md", "N"}
every_page = pytest.mark.parametrize("page", PAGES)


def summary_of(name):
    experiment = Experiment.named(name)
    return summarise(experiment.config, experiment.source).as_dict()


@every_page
def test_the_commands_parse_and_the_configs_build(page, tmp_path, subtests):
    checkout = Checkout(tmp_path)
    folder = checkout.folder(page)
    (folder / "my.yaml").write_text("base: compact\n")
    for step in steps(page):
        with subtests.test(str(step)):
            if step.kind == "python":
                compile(step.text, page, "exec")
            elif step.kind == "yaml":
                (folder / "my.yaml").write_text(as_config(step.text))
                assert summary_of(str(folder / "my.yaml"))["parameters"]
            elif page != "docs/extending.md":  # whose commands need its plug-ins
                check_command(step, checkout)


def as_config(block):
    return block if block.startswith("base:") else f"base: compact\n{block}"


def check_command(step, checkout):
    line = as_typed(step)
    if step.kind == "inline" and only_names(line):
        return
    if re.match(r"(cd \S+ && )?(\w+=\S+ )?(\S*(avsr|run\.sh|python)|\$run)( |$)", line):
        # A recipe checks that these exist.
        line = re.sub(r"(--corpus|--overlapped-list) \S+", rf"\1 {checkout.top}/bin/avsr", line)
        line = re.sub(r"--out [~/]\S*", "--out out", line)
        status, output = checkout.type_in(step, line, parse)
        assert status == PARSED or (status == 0 and line.endswith("--help")), output
        return
    program = next(word for word in line.split() if "=" not in word and word != ".")
    folders = ROOT, (ROOT / step.page).parent
    found = any((each / program).is_file() for each in folders) or shutil.which(program)
    assert found or Path(sys.executable).with_name(program).exists(), "if no command, mark it text"
    for extra in re.findall(r"pip install .*\[(\w+)\]", line):
        assert f'"{extra}": [' in (ROOT / "setup.py").read_text()


@pytest.mark.parametrize("pattern", EXCUSES)
def test_an_excuse_is_still_needed(pattern):
    assert any(re.search(pattern, str(step)) for page in PAGES for step in steps(page))


@every_page
def test_the_config_keys_exist(page):
    for span in spans(page, "code_inline"):
        named = re.match(r"(?:--set '?)?(\w+)\.(\w+)(?![\w(])", span.content)
        field = named and ExperimentConfig.model_fields.get(named[1])
        if field and named[2] not in FILE_ENDINGS:
            kinds = (field.annotation, *get_args(field.annotation))
            [section] = [x for x in kinds if isinstance(x, type) and issubclass(x, BaseModel)]
            assert named[2] in section.model_fields, span.content


@every_page
def test_the_source_files_exist(page):
    for span in spans(page, "code_inline"):
        named = re.match(r"(\w+)/[\w/]+\.(py|sh)\b", span.content)
        for top in (ROOT, ROOT / "avsr"):
            assert not (named and (top / named[1]).is_dir()) or (top / named[0]).is_file(), named[0]


@every_page
def test_the_links_lead_somewhere(page):
    links = [x.attrs["href"] for x in spans(page, "link_open")]
    for link in links + [x.attrs["src"] for x in spans(page, "image")]:
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / name if name else ROOT / page).resolve()
            assert target.exists(), link
            assert not anchor or anchor in map(anchor_of, headings(target)), link


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_the_readme_lists_every_page():
    listed = {x.attrs["href"] for x in spans("README.md", "link_open")}
    assert not {page for page in PAGES if page.startswith("docs/")} - listed


def rows_of_papers():
    """Each table's rows, by its headings."""
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / "docs/papers.md").read_text("utf-8"), re.M):
        head, _, *rows = ([x.strip() for x in row.split("|")] for row in table.splitlines())
        yield from (dict(zip(head, row, strict=True)) for row in rows)


def test_the_page_of_papers_names_the_shipped_configs():
    cells = [row.get(key, "") for row in rows_of_papers() for key in ("Config", "For a CPU")]
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == set(shipped_configs())


@pytest.mark.slow
def test_the_page_of_papers_has_the_models_sizes(subtests):
    for row in (row for row in rows_of_papers() if row.get("GMAC")):
        with subtests.test(row["Config"]):
            size = summary_of(row["Config"].strip("`"))
            assert (row["Parameters"], row["GMAC"]) == (
                f"{size['parameters']:,}",
                f"{size['gmac']:.2f}",
            )
