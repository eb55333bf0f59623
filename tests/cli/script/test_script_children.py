# SPDX-License-Identifier: GPL-2.0-only
"""The processes that a script of `python` starts are as they would be under python3."""

import ast

from harness import KNOWN, kscope

CALL = "syscalls:sys_enter_getppid"


def run(tmp_path, text, *words):
    (tmp_path / "script.py").write_text("import os, subprocess\n" + text)
    return kscope("python", "-e", CALL, tmp_path / "script.py", *words).clean().stdout


def test_no_signal_is_blocked_in_them(tmp_path):
    out = run(tmp_path, """
SHOW = ["/bin/grep", "SigBlk", "/proc/self/status"]
def __sample__(event):
    subprocess.run(SHOW)
    subprocess.run(SHOW, close_fds=False)
    os.system("exec " + " ".join(SHOW))
    os.spawnv(os.P_WAIT, SHOW[0], SHOW)
""", "--", KNOWN, "syscalls", 1)
    assert [int(line.split()[1], 16) for line in out.splitlines()] == [0] * 4


def test_their_status_waits_for_the_script(tmp_path):
    out = run(tmp_path, """
def __init__():
    global child
    child = subprocess.Popen(["sh", "-c", "exit 7"])
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
def __sample__(event): pass
def __exit__(): print((child.wait(), os.system("exit 3") >> 8))
""", "--", KNOWN, "syscalls", 1)
    assert ast.literal_eval(out) == (7, 3)
