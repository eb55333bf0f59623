# SPDX-License-Identifier: GPL-2.0-only
"""Each thread of a target is counted exactly once, and is none the worse for it."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from gated import gated, release, status_of
from harness import (ENGINES, GETPPID, KNOWN, KSCOPE, finish, kscope, kscope_json, running,
                     started, wait_until)

EVENT = "syscalls:sys_enter_getppid"
COUNT = "sys_enter_getppid"
engines = pytest.mark.parametrize("engine", ENGINES)


def watch(engine, *words):
    return running("top", "--format", "json", "--engine", engine, "-e", EVENT, *words)


def total(result):
    return sum(result.totals("pid", COUNT).values())


@contextlib.contextmanager
def asleep(*words):
    """A target that has reached its gate. One that is still runnable could be inside clone()."""
    with gated(*words) as target:
        wait_until(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text(), "it to sleep")
        yield target


def clean_but_for_doubt(result):
    """If a storm's threads wait for a CPU all through a plain attach, kscope rightly says this."""
    result.stderr = re.sub(r"(?m)^kscope: thread \d+ created a task just as kscope attached.*\n",
                           "", result.stderr)
    return result.clean()


@engines
@pytest.mark.parametrize("how", [[], ["--ptrace"]])
def test_short_lived_threads_are_all_counted(engine, how):
    result = kscope_json("top", "--engine", engine, "-e", "raw_syscalls:sys_enter//key=id/", *how,
                         "-m", 8192, "--", KNOWN, "churn", 1000, 200).clean()
    assert result.totals("id", "sys_enter")[GETPPID] == 200_000
    assert (result.summary["engine"], result.summary["lost"]) == (engine, 0)


@engines
def test_each_threads_exit_is_seen(engine):
    result = kscope_json("top", "--engine", engine, "-e", "sched:sched_process_exit", "--",
                         KNOWN, "churn", 1, 20).clean()
    assert list(result.totals("pid", "sched_process_exit").values()) == [1] * 21


@engines
def test_no_inherit_leaves_new_threads_out(engine):
    with gated("family", 100, 3) as target, watch(engine, "-p", target.pid, "--no-inherit") as tool:
        assert release(target) == 700
        assert total(finish(tool).clean()) == 400


@engines
@pytest.mark.parametrize("how", [[], ["--pause"], ["--ptrace"]])
def test_attach_covers_old_threads_new_threads_and_children(engine, how):
    with asleep("family", 100, 3) as target, watch(engine, "-p", target.pid, *how) as tool:
        assert release(target) == 700
        result = finish(tool).clean()
    assert sorted(result.totals("pid", COUNT).values()) == [100] * 7
    assert result.summary["stop"] == "exited"


@engines
def test_one_thread_is_watched_alone(engine):
    with gated("family", 100, 3) as target:
        tid = max(int(name) for name in os.listdir(f"/proc/{target.pid}/task"))
        with watch(engine, "-t", tid) as tool:
            release(target)
            assert finish(tool).clean().totals("pid", COUNT) == {tid: 100}


@engines
@pytest.mark.parametrize("how", [[], ["--pause"], ["--ptrace"]])
def test_threads_born_during_the_attach_count_once(engine, how):
    with gated("storm", 50, 2) as target, watch(engine, "-p", target.pid, *how) as tool:
        made = release(target)
        result = finish(tool)
    if engine == "ring" and not how:
        clean_but_for_doubt(result)
    else:
        result.clean()
    assert made > 0
    assert total(result) == made
    assert set(result.totals("pid", COUNT).values()) == {50}


def test_counters_give_way_to_an_exact_engine_when_threads_keep_being_born():
    with gated("storm", 50, 2) as target, \
            running("stat", "--format", "json", "-e", EVENT, "-p", target.pid) as tool:
        made = release(target)
        assert clean_but_for_doubt(finish(tool)).totals("event", "count") == {EVENT: made}


def test_many_threads_are_sifted_from_whole_cpus():
    with gated("family", 10, 1100) as target, gated("family", 10, 1) as bystander, \
            running("top", "--format", "json", "--engine", "ring", "-e", EVENT, "-v", "-p",
                    target.pid, preexec_fn=lambda: resource.setrlimit(
                        resource.RLIMIT_NOFILE, (1024, 1024))) as tool:
        release(bystander)
        made = release(target)
        result = finish(tool)
    assert "whole CPUs are watched" in result.stderr
    assert total(result) == made == 11040


@engines
@pytest.mark.parametrize("idle, how", [(2, []), (2, ["--ptrace"]), (1100, [])])
def test_exec_by_a_thread_other_than_the_leader(engine, idle, how):
    with asleep("thread-exec", 100, idle) as target, watch(engine, "-p", target.pid, *how) as tool:
        assert release(target) == 200
        assert total(finish(tool).clean()) == 200


def test_the_workers_that_a_server_has_already_are_named():
    with started("sh", "-c", "exec 3<&0; cat <&3 & echo $!; wait", stdin=subprocess.PIPE) as server:
        worker = int(server.stdout.readline())
        words = ["stat", "-e", EVENT, "--duration", "10ms", "-p"]
        advised = re.search(r"not watched.* -p (\S+)$", kscope(*words, server.pid).stderr)[1]
        assert advised == f"{server.pid},{worker}"
        kscope(*words, advised).clean()
        kscope(*words, server.pid, "--no-inherit").clean()


@engines
def test_a_daemon_that_cuts_a_timed_run_short_is_mentioned(engine):
    words = ["top", "--engine", engine, "-e", EVENT, "--duration", "100s", "--", "sh", "-c"]
    reading, writing = os.pipe()
    with open(reading) as until_closed, open(writing):
        result = kscope(*words, "exec 3<&0; cat <&3 >/dev/null 2>&1 &", stdin=until_closed)
    assert result.status == 0 and "left processes running" in result.stderr
    kscope(*words, "/bin/true & wait").clean()


@engines
@pytest.mark.parametrize("how", [[], ["--ptrace"]])
def test_the_run_lasts_until_a_followed_child_exits(engine, how):
    with asleep("orphan", 100) as target, watch(engine, "-p", target.pid, *how) as tool:
        assert release(target) == 100
        assert total(finish(tool).clean()) == 100


@pytest.mark.parametrize("engine, how", [("ring", []), ("bpf", []), ("ring", ["--ptrace"])])
def test_threads_that_the_kernel_makes_for_io_uring_are_followed(engine, how):
    with gated("uring", 1) as target, \
            running("top", "--format", "json", "--engine", engine, *how, "-e", "sched:sched_switch",
                    "-p", target.pid) as tool:
        if not release(target):
            pytest.skip("this kernel does not allow io_uring")
        result = finish(tool)
    followed = any(row["labels"]["comm"].startswith("iou-") for row in result.objects("row"))
    assert (followed, "io_uring" in result.stderr) == (not how, bool(how))


@pytest.mark.parametrize("profiler, engine", [("trace", "ring"), ("stat", "ring"), ("top", "bpf")])
def test_a_set_gid_program_is_counted_or_reported(profiler, engine, tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary directory is mounted nosuid")
    program = shutil.copy(KNOWN, tmp_path / "guarded")
    os.chown(program, 0, 65534)
    os.chmod(program, 0o2755)
    words = [profiler, "--engine", engine, "-e", EVENT, "--"]
    assert kscope_json(*words, program, "syscalls", 100).clean().summary["events"] == 100
    summary = kscope_json(*words, "env", program, "syscalls", 100).summary
    hidden = any("guarded is set-uid or set-gid" in gap for gap in summary["gaps"])
    assert (summary["events"], hidden) == ((100, False) if engine == "bpf" else (0, True))


@engines
def test_several_processes_and_a_repeated_pid(engine):
    with asleep("family", 10, 1) as one, asleep("family", 100, 1) as two, \
            watch(engine, "-p", f"{one.pid},{two.pid},{one.pid}") as tool:
        made = release(one) + release(two)
        assert total(finish(tool).clean()) == made == 550


@pytest.mark.alone
@engines
@pytest.mark.parametrize("how", [[], ["--ptrace"]])
@pytest.mark.parametrize("workload, threads", [(["pingpong", 2000], 2), (["sleeps", 200, 500], 1)])
def test_a_wakeup_of_the_target_counts_once_whoever_causes_it(engine, how, workload, threads):
    def wakeups(result):
        return result.totals("pid", "sched_waking")

    event = "sched:sched_waking//key=pid/"
    with running("top", "--format", "json", "-i", 0, "-e", event) as everything:
        mine = wakeups(kscope_json("top", "--engine", engine, *how, "-e",
                                   event.replace("//", '/comm=="known"/'), "--", KNOWN, *workload))
        everything.terminate()
        reference = wakeups(finish(everything))
    busiest = sorted(mine, key=mine.get)[-threads:]
    assert sum(mine[tid] for tid in busiest) >= 100
    for tid in busiest:
        # Only the whole-machine run sees the wake-ups from before the exec.
        assert 0 <= reference[tid] - mine[tid] <= 5


@pytest.mark.alone
@engines
def test_cpus_narrow_a_whole_machine_run(engine):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    if first == last:
        pytest.skip("needs two CPUs")
    with gated("nervous", 30, preexec_fn=lambda: os.sched_setaffinity(0, {first})) as away, \
            gated("nervous", 70, preexec_fn=lambda: os.sched_setaffinity(0, {last})) as here, \
            watch(engine, "-C", f"{last},4000") as tool:
        release(away), release(here)
        tool.terminate()
        counts = finish(tool).totals("pid", COUNT)
    assert (counts[here.pid], counts[away.pid]) == (70, 0)


def test_a_command_is_only_a_timer_beside_a_pid():
    with gated("nervous", 1) as target:
        result = kscope_json("top", "-e", EVENT, "-p", target.pid, "--", KNOWN, "syscalls", 50)
    assert (result.clean().summary["events"], result.summary["stop"]) == (0, "exited")


def test_an_option_that_loses_is_named():
    result = kscope("top", "-e", EVENT, "-C", 0, "--", "true")
    assert result.status == 0 and "-C is ignored" in result.stderr


@engines
def test_a_plain_attach_does_not_interrupt_the_target(engine):
    with gated("nervous", 5) as target, watch(engine, "-p", target.pid) as tool:
        assert release(target) == 5
        assert total(finish(tool).clean()) == 5


@pytest.mark.parametrize("how", ["--pause", "--ptrace"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_target_runs_on_untraced_however_kscope_ends(how, ending):
    with gated("family", 10, 3) as target:
        with watch("ring", "-p", target.pid, how) as tool:
            tool.send_signal(ending)
            finish(tool)
        assert set(status_of(target.pid, "TracerPid")) == {"0"}
        assert release(target) == 70


@pytest.mark.parametrize("how", ["--pause", "--ptrace"])
def test_a_stopped_target_stays_stopped(how):
    with gated("family", 10, 2) as target:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(status_of(target.pid, "State")) == {"T"})
        kscope("trace", "-e", EVENT, "-p", target.pid, how, "--duration", "50ms").clean()
        wait_until(lambda: set(status_of(target.pid, "State")) == {"T"})
        target.send_signal(signal.SIGCONT)
        assert release(target) == 60


def test_signals_and_job_control_pass_through_ptrace():
    with gated("family", 10, 1) as target, watch("ring", "-p", target.pid, "--ptrace") as tool:
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(status_of(target.pid, "State")) == {"t"})
        time.sleep(0.1)
        assert set(status_of(target.pid, "State")) == {"t"}
        target.send_signal(signal.SIGCONT)
        wait_until(lambda: set(status_of(target.pid, "State")) == {"S"})
        target.send_signal(signal.SIGUSR1)
        assert target.wait(10) == -signal.SIGUSR1
        assert finish(tool).clean().summary["stop"] == "exited"


def test_a_target_that_is_traced_already_is_refused():
    with gated("family", 1, 1) as target, watch("ring", "-p", target.pid, "--ptrace") as first:
        result = kscope("trace", "-e", EVENT, "-p", target.pid, "--pause")
    assert result.status == 1 and f"process {first.pid} traces it already" in result.stderr


@pytest.mark.parametrize("option", ["-p", "-t"])
@pytest.mark.parametrize("reaped", [True, False])
def test_a_dead_pid_is_refused_and_the_command_never_starts(option, reaped, tmp_path):
    with started("true") as dead:
        os.waitid(os.P_PID, dead.pid, os.WEXITED | os.WNOWAIT)
        if reaped:
            dead.wait()
        result = kscope("trace", "-e", EVENT, option, dead.pid, "--", "touch", tmp_path / "ran")
    assert (result.status, result.stdout) == (1, "")
    assert str(dead.pid) in result.stderr and "ps" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("words, message", [
    (["-C", "x"], "not a list of CPUs"),
    (["-C", "3-1"], "not a list of CPUs"),
    (["-C", "4000"], "none of these CPUs is online"),
    (["--cgroups", "no-such-group"], "no cgroup 'no-such-group'"),
    (["--cgroups", "no-such-.*"], "matches the regular expression"),
    (["--cgroups", "../../.."], "no cgroup"),
])
def test_a_bad_target_is_a_usage_error(words, message):
    result = kscope("trace", "-e", EVENT, *words)
    assert result.status == 2 and message in result.stderr


@pytest.mark.parametrize("profiler", ["trace", "top", "stat"])
def test_no_privilege_names_the_remedy(profiler):
    with open(KSCOPE) as program, \
            started(f"/proc/self/fd/{program.fileno()}", profiler, "-e", "sched:sched_switch", "--",
                    "echo", "ran", pass_fds=[program.fileno()], user=65534, group=65534,
                    extra_groups=[], cwd="/") as tool:
        result = finish(tool)
    assert (result.status, result.stdout) == (1, "")
    assert "sudo" in result.stderr or "root" in result.stderr


@pytest.mark.parametrize("how", [[], ["--ptrace"]])
@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139), ("true", 0)])
def test_the_exit_status_is_the_commands(script, status, how):
    result = kscope_json("top", "-e", EVENT, *how, "--", "sh", "-c", script)
    assert (result.status, result.summary["stop"]) == (status, "exited")


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_start(command, status):
    result = kscope("stat", "-e", EVENT, "--", command)
    assert (result.status, result.stdout) == (status, "")
    assert f"cannot run {command}" in result.stderr


def test_the_command_starts_as_it_would_from_the_shell():
    # Of the signal masks, leave out the real-time signals that the C library keeps for itself.
    script = ("grep -E 'Sig(Blk|Ign)' /proc/self/status | cut -c 18-; "
              "ulimit -n; ls /proc/self/fd; cat")
    plain = subprocess.run(["sh", "-c", script], input="mine\n", text=True, capture_output=True)
    with started(KSCOPE, "trace", "-e", "syscalls:sys_enter_reboot", "--", "sh", "-c", script,
                 stdin=subprocess.PIPE) as tool:
        assert finish(tool, "mine\n").clean().stdout == plain.stdout


def test_json_keeps_the_commands_output_off_stdout():
    result = kscope_json("top", "-e", EVENT, "--", "echo", "chatter")
    assert result.stderr == "chatter\n" and result.objects()


def alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", [[], ["--ptrace"]])
def test_the_command_gets_sigterm_when_kscope_stops_first(how):
    script = "trap 'echo farewell; exit 9' TERM; echo up; while :; do sleep 0.02; done"
    with running("trace", "-e", "syscalls:sys_enter_reboot", *how, "--", "sh", "-c",
                 script) as tool:
        assert tool.stdout.readline() == "up\n"
        tool.terminate()
        result = finish(tool)
    assert (result.status, result.stdout) == (0, "farewell\n")


def test_the_command_does_not_outlive_a_killed_kscope():
    with running("trace", "-e", "syscalls:sys_enter_reboot", "--", "sh", "-c",
                 "echo $$; exec sleep 100") as tool:
        pid = int(tool.stdout.readline())
        tool.kill()
    wait_until(lambda: not alive(pid), "the command to die")
