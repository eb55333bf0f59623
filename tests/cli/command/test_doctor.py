# SPDX-License-Identifier: GPL-2.0-only
"""What `doctor` says agrees with what then happens."""

import os
from pathlib import Path

import pytest

from harness import KNOWN, KSCOPE, ROOT, SANITIZED, finish, kscope, kscope_json, started
from listening import CONFINED, confined

EVENT = "syscalls:sys_enter_getppid"
USERS = {
    "root": [],
    "nobody": ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"],
    "perfmon": ["setpriv", "--bounding-set=-all,+perfmon"],
    "perfmon-and-bpf": confined(["CAP_PERFMON", "CAP_BPF", "CAP_DAC_READ_SEARCH"])[:-1],
    "no-capability": ["setpriv", "--bounding-set=-all"],
    "container": ["unshare", "--pid", "--fork", "--mount-proc"],
}
# A command that works only with these facilities.
TRIALS = [
    ({"sampling"}, ["profile", "--", "true"]),
    ({"whole-cpus"}, ["profile", "--duration", "1ms"]),
    ({"tracepoints"}, ["trace", "-e", "sched:sched_switch", "--", "true"]),
    ({"tracepoints", "bpf", "host-pids"}, ["top", "--engine", "bpf", "-e", EVENT, "--", "true"]),
    ({"sampling", "kernel-mode", "bpf", "btf", "host-pids"}, ["why", "--", "true"]),
    ({"kprobes"}, ["trace", "-e", "kprobe:do_exit", "--no-inherit", "--", "true"]),
    ({"uprobes"}, ["trace", "-e", f'uprobe:probed@"{KNOWN}"', "--no-inherit", "--", "true"]),
    ({"tracepoints", "probe-definitions"}, ["kmemleak", "--", "true"]),
    ({"sampling", "kernel-mode"}, ["misc", "--", "true"]),
    ({"tracepoints", "sqlite"}, ["sql", "-e", EVENT, "--query", "select 1", "--", "true"]),
]


def run_as(user, *words):
    with open(KSCOPE) as program, started(*USERS[user], f"/proc/self/fd/{program.fileno()}", *words,
                                          pass_fds=[program.fileno()], cwd="/", **CONFINED) as tool:
        return finish(tool)


def findings(user):
    return by_facility(run_as(user, "doctor", "--format", "json"))


def by_facility(result):
    rows = result.clean().objects("row")
    return {row["key"]["facility"]: {**row["values"], **row["labels"]} for row in rows}


@pytest.mark.parametrize("user", USERS)
def test_a_command_works_exactly_where_its_facilities_are_said_to(user):
    found = findings(user)
    for needed, words in TRIALS:
        result = run_as(user, *words)
        assert (result.status == 0) == all(found[name]["available"] for name in needed), \
            (words, result.stderr)
    assert all(bool(each["remedy"]) != each["available"] for each in found.values())


@pytest.mark.parametrize("user", ["root", "perfmon-and-bpf"])
def test_kernel_functions_have_names_exactly_where_they_are_said_to(user):
    found = findings(user)
    result = run_as(user, "trace", "--format", "json", "-g", "-e", "sched:sched_process_exec",
                    "--", "true")
    names = {frame["symbol"] for frame in result.objects("event")[0]["stack"]}
    assert "bprm_execve" in names and found["kernel-symbols"]["available"]

    result = run_as(user, "top", "--format", "json", "-e", "kmem:kmalloc//key=ksymbol(call_site)/",
                    "--", "cat", "/proc/self/stat")
    keys = {key for row in result.objects("row") for key in row["key"].values()}
    assert keys and (keys != {"Unknown"}) == found["kernel-addresses"]["available"]


def test_tracing_malloc_without_root_asks_for_it():
    result = run_as("perfmon-and-bpf", "kmemleak", "--", "true")
    assert result.status == 1 and "run kscope with sudo" in result.stderr
    assert "kmemleak" in findings("perfmon-and-bpf")["probe-definitions"]["loses"]


def test_another_users_process_is_not_blamed_on_the_sysctl():
    if not findings("nobody")["sampling"]["available"]:
        pytest.skip("kernel.perf_event_paranoid lets users sample nothing")
    with started("sleep", "1000") as roots:
        result = run_as("nobody", "profile", "-p", roots.pid)
    assert result.status == 1 and f"process {roots.pid} is another user's" in result.stderr
    assert "perf_event_paranoid" not in result.stderr


def test_the_kernels_own_files_agree():
    found = findings("root")
    for name, path in [("btf", "/sys/kernel/btf/vmlinux"), ("kcore", "/proc/kcore"),
                       ("kvm", "/sys/kernel/tracing/events/kvm/kvm_exit")]:
        assert found[name]["available"] == Path(path).exists()


def test_a_user_is_told_which_profilers_are_ruled_out_and_how_to_get_them():
    tracepoints = findings("nobody")["tracepoints"]
    ruled_out = set(tracepoints["rules_out"].split(", "))
    assert {"trace", "syscalls", "list", "calls", "timeline"} <= ruled_out
    assert not {"record", "doctor", "breakpoint", "usdt"} & ruled_out
    assert "calls" in findings("nobody")["uprobes"]["rules_out"].split(", ")
    assert "sudo or CAP_DAC_READ_SEARCH" in tracepoints["remedy"]


def test_the_text_ends_with_the_profilers_that_can_run():
    for user, can in [("root", True), ("nobody", False)]:
        _, runnable = run_as(user, "doctor").clean().stdout.split("These can run:")
        assert ("syscalls," in runnable.split()) == can
    assert max(map(len, kscope("doctor").stdout.splitlines())) <= 80


def test_a_missing_facility_rules_out_the_profilers_that_live_on_it():
    found = findings("nobody")
    for name, profilers in [("kcore", {"kcore"}), ("whole-cpus", {"watchdog", "hrcount"}),
                            ("kvm", {"kvm-exit", "bpf:kvm_exit", "kvmmmu"})]:
        assert found[name]["available"] or profilers <= set(found[name]["rules_out"].split(", "))


def test_a_library_that_does_not_load_is_named_with_its_package(tmp_path):
    for file in "libsqlite3.so.0", "libpfm.so.4", "libmicrohttpd.so.12", "libcapstone.so.4":
        (tmp_path / file).write_text("damaged")
    whole = findings("root")
    found = by_facility(kscope_json("doctor", env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}))
    for name, package in [("sqlite", "libsqlite3-0"), ("libpfm4", "libpfm4"),
                          ("libmicrohttpd", "libmicrohttpd12")]:
        assert whole[name]["available"] and f"install {package}" in found[name]["remedy"]
    assert found["sqlite"]["rules_out"] == "sql" and found["python"]["available"]
    assert not found["capstone"]["available"]


def test_a_build_without_sqlite_and_python_rules_out_their_profilers():
    bare = ROOT / "build" / ("sanitize" if SANITIZED else "release") / "bare"
    with started(bare, "doctor") as tool:
        found, runnable = finish(tool).clean().stdout.split("These can run:")
    assert "built without SQLite" in found and "built without Python" in found
    assert {"sql,", "python,", "trace,"} & set(runnable.split()) == {"trace,"}


def test_why_is_ruled_out_by_bpf_and_not_by_tracefs():
    assert "why" in findings("nobody")["bpf"]["rules_out"].split(", ")
    assert "why" not in findings("nobody")["tracepoints"]["rules_out"].split(", ")
