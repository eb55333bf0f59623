# SPDX-License-Identifier: GPL-2.0-only
"""A replay with other stack options gives what a live run with those would have."""

import subprocess

import pytest

from harness import kscope_json

EVENT = ["-e", "syscalls:sys_enter_getppid"]
PROGRAM = """\
#include <unistd.h>
static inline __attribute__((always_inline)) int ask(void) { return getppid() + 1; }
int main(void) { return !ask(); }
"""


def stack(*words, cwd):
    event, = kscope_json("trace", *EVENT, *words, cwd=cwd).objects("event")
    return [(frame["symbol"], frame["module"], frame.get("line")) for frame in event["stack"]]


@pytest.mark.parametrize("options", [[], ["--no-user-callchain"], ["--no-kernel-callchain"]])
def test_a_replay_leaves_out_the_halves_that_it_is_told_to(options, tmp_path):
    command = ["--", "/usr/bin/python3", "-c", "import os; (lambda: os.getppid())()"]
    everything = ["-g", "--user-callchain=dwarf", "--python-callchain"]
    whole = stack(*everything, "--export", "run.ks", *command, cwd=tmp_path)
    assert "<lambda>" in [symbol for symbol, _, _ in whole]
    words = ["-g", "--python-callchain", *options] if options == ["--no-user-callchain"] else [
        *everything, *options]
    assert stack(*words, "--input", "run.ks", cwd=tmp_path) == stack(*words, *command, cwd=tmp_path)


def test_a_replay_has_inlined_calls_that_the_live_run_did_not_ask_for(tmp_path):
    (tmp_path / "app.c").write_text(PROGRAM)
    subprocess.run(["cc", "-O1", "-g", "app.c", "-o", "app"], cwd=tmp_path, check=True)
    words = ["-g", "--user-callchain=dwarf"]
    stack(*words, "--inline", "--export", "live.folded", "--", "./app", cwd=tmp_path)
    plain = stack(*words, "--export", "run.ks", "--", "./app", cwd=tmp_path)
    (tmp_path / "app").unlink()
    assert stack(*words, "--input", "run.ks", cwd=tmp_path) == plain
    stack(*words, "--inline", "--input", "run.ks", "--export", "replay.folded", cwd=tmp_path)
    assert ";main;ask" in (tmp_path / "replay.folded").read_text()
    assert (tmp_path / "replay.folded").read_text() == (tmp_path / "live.folded").read_text()
