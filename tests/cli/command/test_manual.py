# SPDX-License-Identifier: GPL-2.0-only
"""The manual's examples run, and its links lead somewhere."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ENGINES, KSCOPE, ROOT, SANITIZED, WORKLOADS, finish, kscope, started

PAGES = [ROOT / "README.md", *sorted((ROOT / "Documentation").rglob("*.md"))]
EXAMPLES = [pytest.param(block, id=f"{page.stem}-{number}") for page in PAGES
            for number, block in enumerate(re.findall(r"^```sh\n(.*?)^```", page.read_text(),
                                                      re.M | re.S))]


def takes_every_stack(example):
    """Such an example reads the memory of every process, so it runs in a guest."""
    commands = re.findall(r"^kscope (?:.*\\\n)*.*", example.values[0], re.M)
    return any(re.search(r" -g\b|--export|/stack/|^kscope (kmemprof|record)", command) and
               not re.search(r" (--|-p|--input) ", command) for command in commands)


def run_example(script, tmp_path):
    (tmp_path / "build").symlink_to(ROOT / "build")
    path = os.pathsep.join([str(Path(KSCOPE).parent), str(WORKLOADS), os.environ["PATH"]])
    with started("bash", "-e", "-o", "pipefail", "-c", script, cwd=tmp_path,
                 env={**os.environ, "PATH": path}, stderr=subprocess.STDOUT,
                 errors="replace") as shell:
        result = finish(shell)
    assert result.status == 0, result.stdout


@pytest.mark.parametrize("script", [each for each in EXAMPLES if not takes_every_stack(each)])
def test_example_runs(script, tmp_path):
    run_example(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", re.sub(r"`[^`]*`", "", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_headings(page):
    def anchors(file):
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", file.read_text(), re.M)}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(file, anchor) for file, anchor in links
            if anchor not in anchors(page.parent / (file or page.name))] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_every_profiler_has_a_page():
    profilers = re.findall(r"^  ([a-z][-a-z]*)  ", kscope("-h").stdout, re.M)
    assert "trace" in profilers
    assert set(profilers) == {page.stem for page in PAGES if page.parent.name == "profilers"}


GUIDE = ROOT / "build" / ("sanitize" if SANITIZED else "release") / "guide"


def test_help_groups_profilers_by_subject_and_keeps_one_that_names_none():
    own = kscope("-h").stdout
    assert re.search(r"^Memory:\n(  .*\n)*  kmemleak ", own, re.M) and "Other profilers" not in own
    with started(GUIDE, "-h") as tool:
        assert re.search(r"^Other profilers:\n(  .*\n)*  signals ", finish(tool).stdout, re.M)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_guides_profiler_works(engine):
    with started(GUIDE, "signals", "--names", "--format", "json", "--engine", engine, "--",
                 "sh", "-c", "kill -URG $$; kill -URG $$; kill -WINCH $$") as tool:
        result = finish(tool).clean()
    sent = result.totals("signal", "sent")
    assert (sent[signal.SIGURG], sent[signal.SIGWINCH]) == (2, 1)
    assert result.objects("row")[0]["labels"] == {"name": signal.strsignal(signal.SIGURG)}
