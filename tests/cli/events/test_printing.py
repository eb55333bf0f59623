# SPDX-License-Identifier: GPL-2.0-only
"""Event lines and JSON events from the real kernel."""

import datetime
import os
import re
import shutil
import subprocess
import time

from harness import GETPPID, KNOWN, KSCOPE, TIMEOUT, finish, kscope, kscope_json, started

LINE = re.compile(r"(?P<wall>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}) (?P<comm>.{16,}?) "
                  r"(?P<tid>[ \d]{5}\d+) (?P<flags>\S{5}) \[(?P<cpu>\d{3,})\] "
                  r"(?P<time>\d+\.\d{6}): (?P<event>\w+:\w+): (?P<fields>.*)")


def lines_of(result):
    lines = result.clean().stdout.split("\n")
    assert lines.pop() == ""
    assert [line for line in lines if not LINE.fullmatch(line)] == []
    return [LINE.fullmatch(line) for line in lines]


def test_fields_read_as_in_perf_script(tmp_path):
    """perf watches kscope's own child, so both see the very same hits."""
    names = ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit", "syscalls:sys_enter_mmap",
             "sched:sched_process_exec", "signal:signal_generate", "signal:signal_deliver"]
    events, data = ",".join(names), tmp_path / "perf.data"
    with started("perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-o", data, "-e", events,
                 "--", KSCOPE, "trace", "-e", events,
                 "--", "sh", "-c", "trap : USR1; kill -USR1 $$") as perf:
        ours = lines_of(finish(perf))
    script = subprocess.run(["perf", "script", "-i", data, "--tid", ours[0]["tid"].strip(),
                             "-F", "cpu,event,trace"],
                            check=True, capture_output=True, text=True, timeout=TIMEOUT)
    theirs = [tuple(line.split(None, 2)) for line in script.stdout.splitlines()]

    assert {line["event"] for line in ours} == set(names)
    # perf also saw the child before its exec.
    assert [(f"[{line['cpu']}]", f"{line['event']}:", line["fields"])
            for line in ours] == theirs[-len(ours):]


def test_a_line_says_when_where_and_who():
    cpu = max(os.sched_getaffinity(0))
    before, wall_before = time.monotonic(), datetime.datetime.now()
    line, = lines_of(kscope("trace", "-e", "sched:sched_process_exec", "--monotonic", "--", "true",
                            preexec_fn=lambda: os.sched_setaffinity(0, {cpu})))

    assert before < float(line["time"]) < time.monotonic()
    assert wall_before < datetime.datetime.fromisoformat(line["wall"]) < datetime.datetime.now()
    assert (line["comm"], int(line["cpu"])) == ("true".rjust(16), cpu)
    assert f" pid={int(line['tid'])} " in line["fields"]


def test_a_context_switch_has_interrupts_off_and_is_in_no_handler():
    lines = lines_of(kscope("trace", "-e", "sched:sched_switch", "--", "sleep", "0.01"))
    assert lines
    assert all(re.fullmatch(r"d.\...", line["flags"]) for line in lines)


def test_kernel_functions_are_named():
    lines = lines_of(kscope("trace", "-e", "kmem:kmem_cache_alloc", "--", "true"))
    assert lines
    assert all(re.match(r"call_site=[\w.]+\+0x[0-9a-f]+ ", line["fields"]) for line in lines)


def test_json_has_numbers_with_their_sign_and_arrays():
    events = kscope_json("trace", "-e", f"raw_syscalls:sys_enter/id=={GETPPID}/",
                         "--", KNOWN, "syscalls", 3).clean().objects("event")
    assert [(e["fields"]["id"], len(e["fields"]["args"])) for e in events] == [(GETPPID, 6)] * 3

    events = kscope_json("trace", "-e", "syscalls:sys_exit_chdir",
                         "--", "sh", "-c", "cd /none 2>&- || true").clean().objects("event")
    assert {event["fields"]["ret"] for event in events} == {-2}


def test_a_hostile_name_stays_text(tmp_path):
    program = tmp_path / os.fsdecode(b"\x1b[2J\n\"\xff\xc3\xa9")
    shutil.copy(KNOWN, program)
    words = ["-e", "sched:sched_process_exec", "--", program, "syscalls", 1]

    line, = lines_of(kscope("trace", *words))
    escaped = '\\x1b[2J\\n"\\xffé'
    assert line["comm"].strip() == escaped
    assert line["fields"].startswith(f"filename={tmp_path}/{escaped} pid=")

    event, = kscope_json("trace", *words).clean().objects("event")
    assert event["comm"] == '\x1b[2J\n"\ufffdé'
    assert event["fields"]["filename"] == f"{tmp_path}/{event['comm']}"
