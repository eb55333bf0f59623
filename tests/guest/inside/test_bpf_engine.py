# SPDX-License-Identifier: GPL-2.0-only
"""What of the BPF engine depends on the kernel's version, or changes the machine."""

import contextlib
import subprocess

import pytest
from harness import ENGINES, GETPPID, KNOWN, finish, kscope, started
from pids import run_with_pid
from test_engines import (  # noqa: F401 (the tests among these run again here)
    CALLS, KERNEL, PROBED, SEEDED, WAITING, asleep, column, interrupt, profile,
    test_32_bit_calls_have_their_own_registers_and_no_event_of_their_own,
    test_a_full_table_keeps_its_first_rows_and_counts_the_rest,
    test_a_glob_of_distributions_adds_up_to_the_calls_made,
    test_a_key_that_is_too_long_is_cut_and_counted,
    test_a_thread_that_execs_stays_in_the_target,
    test_each_parameter_of_a_single_call_is_found,
    test_the_scheduler_fields_of_the_raw_path_are_those_of_the_record,
    test_uretprobes_follow_a_launched_command_whose_children_share_a_cpu,
    watching)
from test_pairing_engines import (  # noqa: F401
    test_a_glob_of_system_calls_is_paired_by_shared_programs,
    test_both_events_of_an_outlier_have_their_stacks,
    test_outliers_have_the_same_events_in_both_engines,
    test_the_schedulers_records_are_rebuilt_whole, test_whole_cpus_pair_by_cpu)
from test_plan_stacks import (  # noqa: F401
    test_a_sleep_has_the_schedulers_frames_and_none_of_bpf, test_the_engines_find_the_same_stacks)


@contextlib.contextmanager
def mounted(directory, *options):
    subprocess.run(["mount", *options, "none", directory], check=True)
    try:
        yield directory
    finally:
        subprocess.run(["umount", directory], check=True)


def call_from(cgroup, count):
    subprocess.run(["sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; exec {KNOWN} syscalls {count}"],
                   check=True, stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("engine", ENGINES)
def test_cgroups_count_with_their_descendants(engine, tmp_path):
    with mounted(tmp_path, "-t", "cgroup2") as root:
        # perf's controller reaches the children only once some other has been enabled.
        (root / "cgroup.subtree_control").write_text("+pids")
        for name in ["one", "one/inner", "two", "other"]:
            (root / engine / name).mkdir(parents=True)
        with watching(engine, f"{CALLS}key=id/", "--cgroups", f"{engine}/one,{engine}/two") as tool:
            for name, count in ("one", 100), ("one/inner", 1000), ("two", 10000), ("other", 50):
                call_from(root / engine / name, count)
            # The shell asks for its parent too, but before it joins.
            assert column(interrupt(tool).clean()) == {GETPPID: 11100}


def test_a_version_1_cgroup_is_declined(tmp_path):
    with mounted(tmp_path, "-t", "cgroup", "-o", "perf_event") as root:
        (root / "old").mkdir()
        result = kscope("top", "--engine", "bpf", "-e", CALLS, "--cgroups", "old")
        (root / "old").rmdir()
    assert result.status == 1 and "version 1 cgroup" in result.stderr


def test_a_stranger_that_gets_a_target_s_pid_is_not_counted():
    with (started(SEEDED, "keys", 10, 0, **WAITING) as first,
          started(SEEDED, "keys", 100, 0, **WAITING) as last,
          watching("bpf", f"{CALLS}key=id/", "-p", f"{asleep(first)},{asleep(last)}") as tool):
        finish(first, "\n")
        run_with_pid(first.pid, KNOWN, "syscalls", 1000, 2)
        finish(last, "\n")
        assert column(finish(tool).clean()) == {GETPPID: 110}


def test_a_uprobe_follows_new_tasks_only_where_the_kernel_keeps_it_in_place():
    words = [f"{PROBED}//key=arg2/", "--", SEEDED, "family", 50, 0]
    assert column(profile("bpf", words[0], "--no-inherit", *words[1:])) == {1: 50}
    result = kscope("top", "--engine", "bpf", "-e", *words)
    assert ("before Linux 6.12" in result.stderr, result.status) == (
        (True, 1) if KERNEL < (6, 12) else (False, 0))
