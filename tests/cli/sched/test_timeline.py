# SPDX-License-Identifier: GPL-2.0-only
"""timeline, its flight recorder, and --export FILE.pftrace."""

import os
import re
import resource
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from gated import gated, release
from harness import (GETPPID, KNOWN, KSCOPE, finish, kscope, kscope_json, running, started,
                     wait_until)
from pftrace import BEGIN, END, INSTANT, Trace

CPU = min(os.sched_getaffinity(0))
CALL = "syscalls:sys_enter_getppid"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def boot_ns():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def timeline(*words, path="timeline.pftrace", **options):
    """The result, the trace, and kscope's pid."""
    with started(KSCOPE, "timeline", "--format", "json", *words, **options) as tool:
        result = finish(tool)
    assert result.status == 0, result.stderr
    return result, Trace(path), tool.pid


def calls_of(trace, pid):
    return [event for event in trace.generic("sys_enter_getppid") if event["by"] == pid]


def files():
    return sorted(os.listdir())


def trigger_on(target):
    return f"{CALL}/common_pid=={target.pid}/trigger/"


@pytest.mark.alone
def test_pingpong_has_every_switch_and_wakeup():
    before = boot_ns()
    result, trace, tool = timeline("--", "taskset", "-c", CPU, KNOWN, "pingpong", 1000)
    assert result.clean().summary["lost"] == 0
    assert before < min(trace.times) and max(trace.times) < boot_ns()
    main = trace.child_of(tool)
    echo, = (tid for tid, thread in trace.threads.items() if thread["tgid"] == main)
    for tid in main, echo:
        # Each turn needs the other thread to run, and there is one CPU.
        left = [event for event in trace.events["sched_switch"] if event["prev_pid"] == tid]
        assert len(left) >= 1000 and left[-1]["prev_comm"] == "known"
    # A thread that is preempted before it blocks needs no waking.
    wakings, wakeups = ([event for event in trace.events[kind] if event["pid"] in (main, echo)]
                        for kind in ("sched_waking", "sched_wakeup"))
    assert sum({event["by"], event["pid"]} == {main, echo} for event in wakings) >= 900
    assert wakeups[-1]["target_cpu"] == CPU and len(wakeups) >= 900
    counted = result.totals("event", "count")
    for kind in "sched_switch", "sched_waking", "sched_wakeup":
        assert len(trace.events[kind]) == counted[f"sched:{kind}"]
    # Some hosts hide from perf the switches away from tasks of their own. 0 is idle.
    assert not {0, main, echo, tool, os.getpid()} & set(trace.vanished)
    assert not (os.environ.get("KSCOPE_GUEST") and trace.vanished)


@pytest.mark.alone
def test_the_life_of_a_child_is_recorded_and_the_tree_knows_it():
    _, trace, tool = timeline("--", "sh", "-c", '"$0" churn 1 2; true', KNOWN)
    shell = trace.child_of(tool)
    child = trace.child_of(shell)
    assert trace.processes[child]["cmdline"][0] == KNOWN
    assert trace.processes[os.getpid()] == {
        "pid": os.getpid(), "ppid": os.getppid(),
        "cmdline": Path("/proc/self/cmdline").read_text()[:511].rstrip("\0").split("\0")}
    threads = {tid for tid, thread in trace.threads.items() if thread["tgid"] == child}
    assert len(threads) == 2
    assert {(event["parent_pid"], event["child_pid"])
            for event in trace.events["sched_process_fork"] if event["by"] in (shell, child)} == {
        (shell, child), *((child, tid) for tid in threads)}
    assert [event["filename"] for event in trace.events["sched_process_exec"]
            if event["pid"] == child] == [KNOWN]
    assert {event["pid"] for event in trace.events["sched_process_exit"]
            if event["tgid"] == child} == {child, *threads}
    assert {child, *threads} <= {event["pid"] for event in trace.events["sched_wakeup_new"]}
    assert shell in {event["by"] for event in trace.events["sched_process_wait"]}


@pytest.mark.alone
def test_tasks_outside_the_target_are_recorded_but_not_sampled():
    with gated("nervous", 25) as other, started("sleep", 600) as target:
        with running("timeline", "-g", "-e", f"{CALL}/common_pid=={other.pid}/", "-p",
                     target.pid) as tool:
            release(other)
            target.kill()
            assert finish(tool).status == 0
    trace = Trace("timeline.pftrace")
    assert len(calls_of(trace, other.pid)) == 25
    assert Counter((event["type"], event["name"]) for event in trace.of_process(other.pid)) == {
        (INSTANT, "sys_enter_getppid"): 25}
    # The stacks of its calls, and no ticks.
    assert sum(sample["pid"] == other.pid for sample in trace.samples) == 25


@pytest.mark.alone
def test_the_load_agrees_with_proc():
    def busy_ns():
        line = re.search(rf"^cpu{CPU} (\d+) \d+ (\d+) (\d+)", Path("/proc/stat").read_text(), re.M)
        return [int(ticks) * 10**9 // os.sysconf("SC_CLK_TCK") for ticks in line.groups()]

    before = busy_ns()
    _, trace, _ = timeline("--duration", "300ms")
    after = busy_ns()
    total_kb = int(Path("/proc/meminfo").read_text().split()[1])
    assert len(trace.stats) == len(trace.named("mem_ratio")) == len(trace.named("swap_ratio")) >= 2
    for stats, ratio in zip(trace.stats, trace.named("mem_ratio")):
        cpu, = (cpu for cpu in stats["cpu_stat"] if cpu["cpu_id"] == CPU)
        assert before[0] <= cpu["user_ns"] <= after[0]
        assert before[1] <= cpu["system_mode_ns"] <= after[1]
        free = {entry["key"]: entry["value"] for entry in stats["meminfo"]}
        assert set(free) == {2, 16}
        assert ratio["double_counter_value"] == pytest.approx(100 * free[2] / total_kb, rel=0.05)
    assert abs(trace.clocks[1] - trace.clocks[6] - (time.time_ns() - boot_ns())) < 10**9


def test_a_missing_source_is_named_with_v():
    result = kscope("timeline", "-v", "--", "true")
    for name in "gpu_mem/gpu_mem_total", "sched/sched_process_hang", "irq/softirq_entry":
        said = f"leaving out {name.replace('/', ':')}," in result.stderr
        assert said != Path("/sys/kernel/tracing/events", name).exists()


def test_o_is_not_taken_for_the_name_of_the_trace():
    result = kscope("timeline", "-o", "t.pftrace", "--", "true")
    assert result.status == 2 and "write --export t.pftrace" in result.stderr


@pytest.mark.alone
def test_markers_stay_text():
    Path("lines").write_bytes(b"warm-up\r\n\x1b[2J\xff\0z\n" + b"x" * 20000)
    with open("lines") as lines, running("timeline", "-o", "out", stdin=lines) as tool:
        wait_until(lambda: "xxx" in Path("out").read_text(), "the last marker")
        tool.terminate()
        finish(tool).clean()
    assert [event["name"] for event in Trace("timeline.pftrace").named("markers")] == [
        "warm-up", r"\x1b[2J\xff\x00z", "x" * 20000]


@pytest.mark.alone
def test_a_name_that_is_no_text_is_escaped():
    _, trace, tool = timeline("--", "sh", "-c", r"printf 'a\377\033' >/proc/self/comm")
    assert [event["comm"] for event in trace.events["sched_process_exit"]
            if event["pid"] == trace.child_of(tool)] == [r"a\xff\x1b"]


@pytest.mark.alone
@pytest.mark.parametrize("given", ["sched:sched_switch", "sched:sched_switch/prev_pid>0/"])
def test_a_switch_is_drawn_once_even_if_e_names_it_too(given):
    _, trace, _ = timeline("-e", given, "--", KNOWN, "sleeps", 20, 100)
    keys = [(event["on"], event["time"], event["prev_pid"])
            for event in trace.events["sched_switch"]]
    assert len(keys) == len(set(keys)) >= 20
    assert bool(trace.generic("sched_switch")) == ("/" in given)


@pytest.mark.alone
@pytest.mark.parametrize("words", [["timeline", "-g"], ["profile"], ["record", "--no-off-cpu"]],
                         ids=lambda words: words[0])
def test_samples_agree_with_the_folded_stacks(words):
    result = kscope(*words, "-F", 499, "--export", "t.pftrace", "--export", "t.folded", "--",
                    KNOWN, "burn", 150, 3)
    assert result.status == 0
    trace, folded = Trace("t.pftrace"), Counter()
    for line in Path("t.folded").read_text().splitlines():
        stack, count = line.split(";", 1)[1].rsplit(" ", 1)
        folded[stack] += int(count)
    assert Counter(sample["stack"] for sample in trace.samples) == folded
    assert trace.timebases == [{"frequency": 499, "counter": 1, "name": "cpu-clock"}]

    hot = next(sample for sample in trace.samples if sample["stack"].endswith(";hot"))
    leaf = hot["frames"][-1]
    assert hot["cpu_mode"] == 2 and "/" + leaf["path"] == os.path.realpath(KNOWN)
    described = subprocess.check_output(["readelf", "-nsW", KNOWN], text=True)
    assert f"Build ID: {leaf['build_id']}\n" in described
    start, size = re.search(r"(\w+) +(\d+) FUNC .* hot$", described, re.M).groups()
    assert 0 <= leaf["rel_pc"] - int(start, 16) < int(size)


def test_record_draws_sleeps_as_slices():
    result = kscope_json("record", "-F", 1000, "--export", "t.pftrace", "--",
                         KNOWN, "sleeps", 4, 25000)
    events, = Trace("t.pftrace").on_track.values()
    assert [event["type"] for event in events] == [BEGIN, END] * (len(events) // 2)
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)
    slices = [(begin["name"], end["time"] - begin["time"])
              for begin, end in zip(events[::2], events[1::2])]
    assert sum(ns for _, ns in slices) == result.objects("row")[0]["values"]["off_cpu"] * 10**6
    assert sum(ns for name, ns in slices if " < nap < " in name) >= 50 * 10**6


def test_trace_exports_each_hit_with_its_fields_and_stack():
    kscope("trace", "-e", f"raw_syscalls:sys_enter/id=={GETPPID}/,sched:sched_switch", "--export",
           "t.pftrace", "--", KNOWN, "syscalls", 300)
    trace = Trace("t.pftrace")
    hits = trace.generic("sys_enter")
    assert [(hit["id"], hit["args"].count(",")) for hit in hits] == [(GETPPID, 5)] * 300
    assert len(trace.samples) == len(trace.events["generic"])
    # One process's switches cannot tell what a CPU ran.
    assert not trace.events["sched_switch"]


def test_a_loss_is_counted_and_marked():
    with gated("nervous", 5000) as target:
        with running("trace", "--format", "json", "-m", 1, "-e", CALL, "--export", "t.pftrace",
                     "-o", "out", "-p", target.pid) as tool:
            tool.send_signal(signal.SIGSTOP)
            wait_until(lambda: ") T " in Path(f"/proc/{tool.pid}/stat").read_text(), "the stop")
            release(target)
            tool.send_signal(signal.SIGCONT)
            tool.terminate()
            assert "lost" in finish(tool).stderr
    trace = Trace("t.pftrace")
    assert trace.lossy_cpus and len(trace.samples) < 5000 <= len(trace.samples) + trace.lost_samples


# Lines of input start a thread, have it make 5,000 calls and end, and have the leader make as many.
TWO_BURSTS = """
import os, threading
def burst():
    input()
    [os.getppid() for _ in range(5000)]
print(flush=True)
input()
thread = threading.Thread(target=burst)
thread.start()
print(flush=True)
thread.join()
print(flush=True)
burst()
print(flush=True)
input()
"""


def test_losses_add_up_after_a_thread_that_had_some_is_gone():
    def burst_unread():
        tool.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{tool.pid}/stat").read_text(), "the stop")
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        tool.send_signal(signal.SIGCONT)

    def descriptors():
        return len(os.listdir(f"/proc/{tool.pid}/fd"))

    with started("taskset", "-c", CPU, "/usr/bin/python3", "-c", TWO_BURSTS,
                 stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        with running("trace", "--format", "json", "-m", 1, "-e", CALL, "--export", "t.pftrace",
                     "-o", "out", "--ptrace", "-p", target.pid) as tool:
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            with_both_threads = descriptors()
            burst_unread()
            wait_until(lambda: descriptors() < with_both_threads, "the thread's events to close")
            burst_unread()
            tool.terminate()
            finish(tool)
    trace = Trace("t.pftrace")
    assert len(trace.samples) + trace.lost_samples >= 10000


@pytest.mark.alone
def test_each_snapshot_stands_alone_and_holds_only_its_window():
    with gated("nervous", 25) as target:
        with running("timeline", "--last", "100ms", "-e", trigger_on(target) + "stack/") as tool:
            release(target)
            wait_until(Path("timeline.1.pftrace").exists, "the trigger's file")
            time.sleep(0.25)  # so that there is more than a window's worth
            tool.terminate()
            assert finish(tool).status == 0
    traces = [Trace(f"timeline.{number}.pftrace") for number in range(1, len(files()) + 1)]
    calls = [calls_of(trace, target.pid) for trace in traces]
    assert len(calls[0]) == 1 and calls[0][0]["time"] == max(traces[0].times)
    assert len({call["time"] for some in calls for call in some}) == 25
    for trace, some in zip(traces, calls):
        assert max(trace.times, default=0) - min(trace.times, default=0) <= 100 * 10**6
        assert len(trace.samples) == len(some)
        assert not some or "gated" in trace.processes[target.pid]["cmdline"][0]


@pytest.mark.alone
def test_sigusr1_and_the_exit_write_numbered_files_and_spare_older_ones():
    Path("t.2.pftrace").write_text("earlier")
    with gated("nervous", 25) as target:
        with running("timeline", "--format", "json", "--last", "10m", "-e", CALL, "--export",
                     "t.pftrace") as tool:
            tool.send_signal(signal.SIGUSR1)
            wait_until(Path("t.1.pftrace").exists, "the first file")
            release(target)
            tool.send_signal(signal.SIGUSR1)
            wait_until(Path("t.3.pftrace").exists, "the second file")
            tool.terminate()
            written = finish(tool).clean().summary["files"]
    assert written == ["t.1.pftrace", "t.3.pftrace", "t.4.pftrace"]
    assert [len(calls_of(Trace(path), target.pid)) for path in written] == [0, 25, 25]
    assert Path("t.2.pftrace").read_text() == "earlier" and len(files()) == 4


@pytest.mark.alone
def test_a_window_that_outgrows_its_memory_is_cut_and_says_so():
    result, trace, tool = timeline("--last", "10m", "--memory", 1, "--", "taskset", "-c", CPU,
                                   KNOWN, "pingpong", 10000, path="timeline.1.pftrace")
    assert "raise --memory" in result.stderr
    assert 2**18 < os.path.getsize("timeline.1.pftrace") < 2**20
    # Its first description has left the window.
    assert trace.processes[trace.child_of(tool)]["cmdline"][0] == KNOWN


@pytest.mark.alone
def test_a_flood_of_triggers_ends_on_time_with_few_files():
    with started(KNOWN, "syscalls", 10**12) as flood:
        with started(KSCOPE, "timeline", "--last", "1ms", "--max-files", 3, "-m", 64, "-e",
                     trigger_on(flood)) as tool:
            wait_until(Path("timeline.3.pftrace").exists, "the third file")
            tool.terminate()
            assert finish(tool).status == 0
    assert len(files()) == 4


@pytest.mark.alone
def test_a_flood_that_kscope_feeds_itself_ends_with_the_duration():
    os.symlink("/dev/null", "null.pftrace")
    with started(KNOWN, "syscalls", 10**12):
        result = kscope_json("timeline", "-e", "raw_syscalls:*", "--duration", "200ms", "--export",
                             "null.pftrace")
    assert (result.status, result.summary["stop"]) == (0, "duration")


@pytest.mark.alone
def test_a_failed_write_ends_the_run_and_spares_the_earlier_file():
    Path("timeline.pftrace").write_text("earlier")
    with started(KNOWN, "pingpong", 10**12):
        result = kscope("timeline", preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (2**16, 2**16)))
    assert result.status == 1 and "cannot write timeline.pftrace" in result.stderr
    assert Path("timeline.pftrace").read_text() == "earlier" and len(files()) == 1


@pytest.mark.parametrize("words, status, message", [
    (["profile", "--export", "t.pftrce"], 2, "did you mean .pftrace?"),
    (["timeline", "-g", "--export", "t.svg"], 2, "ends in .pftrace"),
    (["timeline", "--export", "t.pftrace", "--export", "t.svg"], 2, "add -g"),
    (["timeline", "--export", "no/t.pftrace", "--last", "1s"], 1, "create its directory"),
    (["timeline", "-e", f"{CALL}//trigger/"], 2, "add --last"),
    (["timeline", "--memory", "16"], 2, "add --last"),
    (["timeline", "--max-files", "3"], 2, "add --last"),
    (["timeline", "--last", "soon"], 2, "--last"),
    (["timeline", "-e", "sched:sched_swich"], 2, "did you mean sched:sched_switch?"),
    (["profile", "--export", "a.pftrace", "--export", "b.pftrace"], 2, "one Perfetto trace"),
    (["top", "-e", CALL, "--export", "t.pftrace"], 2, "give the events to trace"),
])
def test_bad_input_is_refused_before_the_command_runs(words, status, message):
    result = kscope(*words, "--", "touch", "started")
    assert result.status == status and message in result.stderr
    assert files() == []
