# SPDX-License-Identifier: GPL-2.0-only
"""list and help, against tracefs itself."""

import os
import re
import shlex
from pathlib import Path

import pexpect
import pytest
from harness import KNOWN, KSCOPE, ROOT, kscope, kscope_json

EVENTS = Path("/sys/kernel/tracing/events")


def in_tracefs(pattern="*/*"):
    return sorted(f"{path.parts[-3]}:{path.parts[-2]}" for path in EVENTS.glob(f"{pattern}/id"))


def lasting(events):
    """Without the probes that other tracers on the machine define and remove meanwhile."""
    return [event for event in events if not re.match(r"kscope|[ku]probes:|probe", event)]


def listed(*words):
    return lasting(kscope("list", *words).clean().stdout.split())


def on_terminal(*words, pager):
    output, status = pexpect.run(shlex.join([KSCOPE, *words]), withexitstatus=True,
                                 encoding="utf-8", env={**os.environ, "PAGER": pager})
    assert status == 0
    return output.splitlines()


def templates(*words):
    stdout = kscope(*words).clean().stdout
    return {line.split()[1]: line for line in stdout.splitlines() if line.startswith("kscope ")}


@pytest.mark.alone
def test_list_is_tracefs_in_byte_order():
    assert listed() == lasting(in_tracefs())


def test_list_keeps_names_that_hold_the_word():
    assert listed("d:sched_wak") == in_tracefs("sched/sched_wak*") != []


@pytest.mark.parametrize("pattern", ["syscalls:sys_enter_*at", "sys_enter_*a[t]"])
def test_a_glob_matches_a_whole_name(pattern):
    assert listed(pattern) == in_tracefs("syscalls/sys_enter_*at") != []


def test_list_says_when_nothing_matches():
    result = kscope("list", "sched_swich")
    assert (result.status, result.stdout) == (0, "")
    assert "did you mean sched_switch?" in result.stderr


def test_list_in_json():
    result = kscope_json("list", "irq:*").clean()
    assert [row["key"]["event"] for row in result.objects("row")] == in_tracefs("irq/*")
    assert result.summary["gaps"] == []


def test_list_without_access_to_tracefs_names_the_remedy():
    if EVENTS.parent.stat().st_mode & 0o001:
        pytest.skip("tracefs is open to everyone on this machine")
    with open(KSCOPE) as program:
        result = kscope("list", user=65534, group=65534, extra_groups=[],
                        pass_fds=[program.fileno()], executable=f"/proc/self/fd/{program.fileno()}")
    assert (result.status, result.stdout) == (1, "")
    assert "sudo" in result.stderr


def test_only_a_long_list_on_a_terminal_is_paged():
    calls = in_tracefs("syscalls/*")
    assert on_terminal("list", "syscalls:*", pager="wc -l") == [str(len(calls))]
    assert on_terminal("list", "sched:sched_switch", pager="wc -l") == ["sched:sched_switch"]
    piped = kscope("list", "syscalls:*", env={**os.environ, "PAGER": "wc -l"})
    assert piped.clean().stdout.split() == calls


def test_a_pager_may_quit_early_or_be_missing():
    assert on_terminal("list", pager="echo quit") == ["quit"]
    assert on_terminal("list", "syscalls:*", pager="no-such-pager")[1:] == in_tracefs("syscalls/*")


def test_help_prints_the_format_of_each_event():
    stdout = kscope("-e", "sched:sched_wakeup*", "-e", "irq:softirq_entry", "help").clean().stdout
    for event in ["sched/sched_wakeup", "sched/sched_wakeup_new", "irq/softirq_entry"]:
        assert (EVENTS / event / "format").read_text() in stdout


def test_help_makes_up_a_format_for_a_probe():
    stdout = kscope("trace", "-e", f'uretprobe:main@"{KNOWN}"', "help").clean().stdout
    assert "__probe_ret_ip" in stdout and f'uretprobe:main@"{KNOWN}"/./' in stdout


def test_a_template_keeps_what_was_given_and_runs_nothing(tmp_path):
    lines = templates("num-dist", "-e", 'sched:*_wakeup/pid>1/num="prio/2"/', "help",
                      "--than=-5", "-vi", "2s", "-o", tmp_path / "log", "touch", tmp_path / "ran")
    assert lines == {"num-dist": (
        "kscope num-dist -e 'sched:*_wakeup/pid>1/num=\"prio/2\"/[alias=./][stack/]' --than=-5 "
        f"-v -i 2s -o {tmp_path}/log [--heatmap .] [--hist] [--perins] [-C .] [-p .] "
        f"-- touch {tmp_path}/ran")}
    assert os.listdir(tmp_path) == []


def test_without_a_profiler_help_shows_those_that_fit():
    assert {"trace", "top", "num-dist", "stat", "expr"} <= set(templates("help"))
    assert set(templates("-e", "sched:sched_switch", "--only-comm", "help")) == {"top"}
    assert templates("help", "top") == templates("top", "help") == {"top": templates("help")["top"]}
    assert kscope("--only-comm", "--period", "1s", "help").status == 2


def test_every_template_runs_once_it_is_filled_in(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples" / "python"))
    particular = {
        "hrtimer": ["-e", "sched:sched_switch", "--period", "20ms", "-N", "1", "period>0"],
        "kmemprof": ["-e", "kmem:kmalloc//stack/", "-e", "kmem:kfree//stack/"],
        "nested-trace": ["-e", "raw_syscalls:sys_enter,raw_syscalls:sys_exit"],
        "python": ["-e", "sched:sched_process_exec,sched:sched_process_exit", "commands"],
        "rundelay": ["-e", "sched:sched_switch"],
        "sql": ["-e", "sched:sched_process_exec", "--query", "select 1"],
        "syscalls": ["-e", "raw_syscalls:sys_enter"],
    }
    lines = templates("-e", "sched:sched_process_exec", "help")
    for name, events in particular.items():
        lines.update(templates(name, *events, "help"))
    for line in lines.values():
        filled = re.sub(r"\[.*?\]", "", line).replace("/./", "//").replace(".", "pid")
        # One event alone can only pair with itself.
        filled += " --cycle" * ("[--cycle]" in line)
        # The pipe makes the kernel allocate.
        end = (["--", "sh", "-c", "sleep 0.01 | cat"] if "[-- .]" in line else
               [] if " -N " in line else ["--duration", "10ms"])
        result = kscope(*shlex.split(filled)[1:], *end)
        # The placeholders may well pair nothing, which draws a warning.
        assert result.status == 0 and (result.stdout or "no start found" in result.stderr), filled


def test_help_refuses_a_mistyped_event():
    result = kscope("-e", "sched:sched_swich", "help")
    assert (result.status, result.stdout) == (2, "")
    assert "sched:sched_switch" in result.stderr


def test_help_offers_no_option_that_the_profiler_refuses():
    offered = kscope("help", "why").clean().stdout
    assert "[-p .]" in offered and "[-i .]" not in offered and "[-C .]" not in offered
    assert "kscope why" not in kscope("help", "-i", 100).clean().stdout
