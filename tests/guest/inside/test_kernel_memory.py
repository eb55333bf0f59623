# SPDX-License-Identifier: GPL-2.0-only
"""kcore, misc, and breakpoint and kmemleak where they need the kernel's memory or an old kernel."""

import re
from pathlib import Path

from harness import KSCOPE, WORKLOADS, kscope, kscope_json

SWAPPINESS = Path("/proc/sys/vm/swappiness")


def test_kcore_reads_what_proc_shows():
    assert kscope("kcore", "--string", "linux_banner").clean().stdout == \
        Path("/proc/version").read_text()
    [row] = kscope_json("kcore", "-1", "-4", "vm_swappiness").clean().objects("row")
    assert row["values"] == {"value": int(SWAPPINESS.read_text())}

    lines = kscope("kcore", "-2", "linux_banner+6", 9).clean().stdout.splitlines()
    assert re.fullmatch(r"ffff\w{12}: 6576 7372 6f69 206e( \w{4}){4}  version 6\..{6}", lines[0])
    assert len(lines) == 2 and len(lines[1]) == len(lines[0]) - 14


def test_kcore_fails_where_there_is_no_memory():
    result = kscope("kcore", "0x1000")
    assert (result.status, result.stdout) == (1, "") and "no memory at 0x1000" in result.stderr


def test_breakpoint_decodes_the_kernels_store_to_its_own_symbol():
    before = SWAPPINESS.read_text().strip()
    script = "; ".join(f"echo {value} >{SWAPPINESS}" for value in (71, 3, 72, before))
    result = kscope_json("breakpoint", "vm_swappiness/4", "-g", "--no-user-callchain", "--filter",
                         "data>70", "--", "sh", "-c", script).clean()
    events = result.objects("event")
    assert [event["fields"]["data"] for event in events] == [71, 72]
    assert "proc_sys_call_handler" in [frame["symbol"] for frame in events[0]["stack"]]


def test_misc_shows_a_new_cgroup_and_patched_code(tmp_path):
    script = (f"mount -t cgroup2 none {tmp_path}; cd {tmp_path}; "
              "echo +pids >cgroup.subtree_control; mkdir announced; stat -c %i announced >&2; "
              f"rmdir announced; cd - >/dev/null; umount {tmp_path}; "
              f"{KSCOPE} trace -e kprobe:__x64_sys_getppid -- true")
    result = kscope_json("misc", "--", "sh", "-c", script)
    fields = {}
    for event in result.objects("event"):
        fields.setdefault(event["event"], []).append(event["fields"])
    assert fields["misc:cgroup"] == [{"id": int(result.stderr), "path": "/announced"}]
    # A kprobe on a function's entry turns its five-byte no-op into a call.
    poke = next(each for each in fields["misc:text_poke"] if "sys_getppid+" in each["symbol"])
    assert (poke["old"], poke["new"].split()[0]) == ("0f 1f 44 00 00", "e8")


def test_kmemleak_follows_the_malloc_family():
    result = kscope_json("kmemleak", "-g", "-m", 2048, "--", WORKLOADS / "heap", "family", 3)
    leaks = [row for row in result.objects("row") if row["table"] == "kmemleak"]
    assert sum(row["values"]["bytes"] for row in leaks) == 3 * 4857
    assert {row["stack"][-1]["symbol"] for row in leaks} == {"_start"}
