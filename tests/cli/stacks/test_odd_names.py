# SPDX-License-Identifier: GPL-2.0-only
"""A program whose name is markup, shell and control bytes stays text in every output."""

import gzip
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from harness import KNOWN, kscope

# 15 bytes, so that it is the thread's name whole.
NAME = b"<u>\x1b[m`:>x`;\n'\xff"
AS_JSON = NAME.decode(errors="replace")
EVENT = "syscalls:sys_enter_getppid"
CALLS, SLEEPS = ["syscalls", 5], ["sleeps", 3, 2000]
RUNS = {
    "trace": (["-g", "-e", f"{EVENT},sched:sched_process_exec"], CALLS),
    "top": (["-e", EVENT], CALLS),
    "num-dist": (["-e", f"{EVENT}//num=1/", "--than", 0], CALLS),
    "expr": (["-e", EVENT, "_comm"], CALLS),
    "syscalls": (["--perins", "--than", "1ms", "--detail"], SLEEPS),
    "task-state": (["--perins", "--than", "1ms", "-g"], SLEEPS),
    "page-faults": (["-g"], CALLS),
    "profile": (["-g", "-F", 999], ["burn", 50, 3]),
    "why": ([], SLEEPS),
    "calls": (["--func", "probed", "--each", "-g"], ["calls", 4]),
    "breakpoint": (["watched/8:w", "-g"], ["writes", 2]),
    "kmemleak": (["-g", "--comm"], ["leaks", 3]),
    "sql": (["-e", "sched:sched_process_exec", "--query",
             "select filename from sched_process_exec"], CALLS),
}


@pytest.fixture
def run(tmp_path):
    program = os.fsdecode(os.fsencode(tmp_path) + b"/" + NAME)
    shutil.copy(KNOWN, program)

    def run(profiler, *words):
        options, workload = RUNS[profiler]
        result = kscope(profiler, *options, *words, "--", program, *workload, cwd=tmp_path)
        assert result.status == 0, result.stderr
        return result

    return run


@pytest.mark.parametrize("profiler", RUNS)
def test_a_terminal_gets_it_escaped(run, profiler):
    # Reading the output as UTF-8 would already have failed on a raw \xff.
    result = run(profiler)
    assert r"<u>\x1b[m" in result.stdout
    assert not re.search(r"[\x00-\x08\x0b-\x1f]|;\n'", result.stdout + result.stderr)


@pytest.mark.parametrize("profiler", RUNS)
def test_json_has_it_whole(run, profiler):
    objects = run(profiler, "--format", "json").objects()
    assert json.dumps(AS_JSON)[1:-1] in json.dumps(objects)


def test_system_does_not_let_the_shell_read_it(run, tmp_path):
    run("trace", "-e", 'syscalls:sys_enter_exit_group//exec=system("printf %%s %s >seen", _comm)/')
    assert (tmp_path / "seen").read_bytes() == NAME
    assert not (tmp_path / "x").exists()


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.seen.add(tag)


@pytest.mark.parametrize("profiler", ["profile", "why"])
def test_no_export_takes_it_for_markup(run, profiler, tmp_path):
    run(profiler, *(f"--export=a.{suffix}" for suffix in ["svg", "html", "folded", "json.gz"]))
    picture = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert "<u>" in "".join(picture.itertext()) + str([each.attrib for each in picture.iter()])
    assert "u" not in Tags((tmp_path / "a.html").read_text()).seen
    # A sample may fall in the exec, before the task has its new name.
    lines = [line for line in (tmp_path / "a.folded").read_text().splitlines()
             if not line.startswith("kscope")]
    assert lines
    for line in lines:
        assert re.fullmatch(r"<u>[^;]*'[^;]*(;.+)? \d+", line)
    threads = json.loads(gzip.decompress((tmp_path / "a.json.gz").read_bytes()))["threads"]
    assert any(thread["name"].startswith("<u>") for thread in threads)


def test_the_command_that_why_suggests_can_be_pasted():
    word = "two\nlines, a 'quote' and a \\"
    line = kscope("why", "--", "sh", "-c", "sleep 0.05", word).stdout.splitlines()[-1]
    pasted = subprocess.run(["bash", "-c", f'set -- {line}; printf %s "${{@: -1}}"'], check=True,
                            capture_output=True, text=True)
    assert pasted.stdout == word
