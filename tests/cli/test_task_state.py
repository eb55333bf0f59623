# SPDX-License-Identifier: GPL-2.0-only
"""task-state against workloads whose sleeps, runs and waits are known."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import ENGINES, KNOWN, finish, kscope, kscope_json, running, started, wait_until

MS = 1_000_000
CPUS = sorted(os.sched_getaffinity(0))
engines = pytest.mark.parametrize("engine", ENGINES)


def states(*words, **options):
    return kscope_json("task-state", *words, **options).clean()


def undisturbed(measure):
    """Some kernels keep certain tasks' events from perf, which leaves stays unmeasured."""
    for _ in range(8):
        result, *more = measure()
        if not any(result.summary["unpaired"][why] for why in ("discarded", "thread_exited")):
            return result, *more
    pytest.fail(f"every run had stays without an end: {result.summary}")


def whole_states(*words):
    return undisturbed(lambda: [states(*words)])[0]


def rows(result, table="task-state"):
    return [row for row in result.objects("row") if row["table"] == table]


def by_state(result, tid=None):
    return {row["key"]["state"]: row["values"] for row in rows(result)
            if tid in (None, row["key"].get("tid"))}


def python(script):
    return ["--", sys.executable, "-c", script]


def pinned(cpu):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}


def in_state(pid, letter):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == letter


def folded(path):
    return [(line.rsplit(" ", 1)[0].split(";"), int(line.rsplit(" ", 1)[1]))
            for line in path.read_text().splitlines()]


@engines
def test_each_sleep_is_followed_by_a_wait_and_a_run(engine):
    found = by_state(whole_states("--engine", engine, "--", KNOWN, "sleeps", 100, 5000))
    # A sleep is missed only if the thread is held up for all of it between setting its timer and
    # leaving the CPU.
    assert 98 <= found["S"]["calls"] <= 100
    assert 4.9 * MS < found["S"]["p50_ns"] < 6 * MS
    assert found["RD"]["calls"] >= found["S"]["calls"]
    assert found["R"]["calls"] - found["RD"]["calls"] in (0, 1)
    assert list(found)[0] == "R" and list(found)[-1] == "RD"


@engines
def test_a_new_threads_states_add_up_to_its_lifetime(engine):
    script = """
import os, sys, threading, time
def live():
    born = time.monotonic_ns()
    for _ in range(10):
        time.sleep(0.01)
        sum(range(300_000))
    print("life", threading.get_native_id(), time.monotonic_ns() - born, file=sys.stderr)
before = time.monotonic_ns()
thread = threading.Thread(target=live)
thread.start()
while os.path.exists(f"/proc/self/task/{thread.native_id}"):
    time.sleep(0.001)
print("life", time.monotonic_ns() - before, file=sys.stderr)
"""
    result, = undisturbed(
        lambda: [kscope_json("task-state", "--engine", engine, "--perins", *python(script))])
    tid, inner_ns, outer_ns = map(int, re.findall(r"\d+", result.stderr))
    assert inner_ns < sum(row["total_ns"] for row in by_state(result, tid).values()) < outer_ns + MS


@engines
def test_every_short_lived_thread_has_its_first_wait_and_last_run(engine):
    result = whole_states("--engine", engine, "--perins", "--", KNOWN, "churn", 100, 50)
    tids = {row["key"]["tid"] for row in rows(result)}
    assert len(tids) == 51
    assert all({"R", "RD"} <= set(by_state(result, tid)) for tid in tids)


@engines
def test_two_spinners_wait_for_each_other_as_schedstat_says(engine):
    def stopped_figures():
        for spinner in spinners:
            spinner.send_signal(signal.SIGSTOP)
            wait_until(lambda: "signal" in Path(f"/proc/{spinner.pid}/wchan").read_text())
        return [list(map(int, Path(f"/proc/{spinner.pid}/schedstat").read_text().split()))
                for spinner in spinners]

    def measure():
        before = stopped_figures()
        with running("task-state", "--format", "json", "--engine", engine, "--perins", "-p",
                     f"{one.pid},{other.pid}") as tool:
            for spinner in spinners:
                spinner.send_signal(signal.SIGCONT)
            time.sleep(0.5)
            after = stopped_figures()
            tool.send_signal(signal.SIGINT)
            return finish(tool).clean(), before, after

    if not Path("/proc/self/schedstat").exists():
        pytest.skip("the kernel keeps no schedstat")
    with started(KNOWN, "burn", 60_000, **pinned(CPUS[0])) as one, \
            started(KNOWN, "burn", 60_000, **pinned(CPUS[0])) as other:
        spinners = [one, other]
        result, before, after = undisturbed(measure)
    for spinner, old, new in zip(spinners, before, after):
        found = by_state(result, spinner.pid)
        assert found["R"]["calls"] == found["RD"]["calls"] == new[2] - old[2]
        # The scheduler has a clock of its own, which is coarse without a stable TSC.
        assert found["RD"]["total_ns"] == pytest.approx(new[1] - old[1], rel=0.15)
    waited_ns, ran_ns = (sum(by_state(result, spinner.pid)[state]["total_ns"]
                             for spinner in spinners) for state in ("RD", "R"))
    assert waited_ns > ran_ns / 2


@engines
def test_on_the_whole_machine_idle_never_appears_and_no_stay_outlasts_the_run(engine):
    began_ns = time.monotonic_ns()
    with started(KNOWN, "sleeps", 10_000, 1000) as sleeper:
        result = states("--engine", engine, "--perins", "--duration", "300ms")
    elapsed_ns = time.monotonic_ns() - began_ns
    assert by_state(result, sleeper.pid)["S"]["calls"] > 5
    for row in rows(result):
        assert row["key"]["tid"] > 0
        assert 0 < row["values"]["min_ns"] <= row["values"]["total_ns"] < elapsed_ns


@engines
@pytest.mark.parametrize("words, wanted, unwanted", [
    (["-S"], {"S"}, {"R", "D", "RD"}),
    (["-D"], {"D"}, {"R", "S", "RD"}),
    (["-S", "-D"], {"S", "D"}, {"R", "RD"}),
    (["--no-interruptible"], {"R", "D", "RD"}, {"S"}),
])
def test_options_choose_the_states(engine, words, wanted, unwanted):
    # The parent of a vfork() sleeps uninterruptibly.
    script = ("import os, time\nfor _ in range(10):\n"
              " os.posix_spawn('/bin/true', ['true'], {}); time.sleep(0.002)")
    found = set(by_state(states("--engine", engine, *words, *python(script))))
    assert wanted <= found and not unwanted & found


@engines
def test_filter_follows_renames_in_both_directions(engine):
    name = f"ks{os.getpid()}"
    script = f"""
import time
for name, sleeps in ("other", 3), ("{name}a", 5), ("other", 7), ("{name}b", 11):
    with open("/proc/self/comm", "w") as comm:
        comm.write(name)
    for _ in range(sleeps):
        time.sleep(0.01)
"""
    found = by_state(
        whole_states("--engine", engine, "--filter", f"nobody,{name}*", *python(script)))
    assert found["S"]["calls"] == 16


@engines
def test_than_prints_only_the_long_waits(engine):
    script = "import time\nfor seconds in 0.001, 0.4, 0.001: time.sleep(seconds)"
    result = whole_states("--engine", engine, "-S", "--than", "350ms", "--hist", *python(script))
    (pair, ), (left, woken) = result.objects("pair"), result.objects("event")
    assert (left["event"], woken["event"]) == ("sched:sched_switch", "sched:sched_wakeup")
    assert pair["delay_ns"] == by_state(result)["S"]["max_ns"] > 390 * MS
    assert by_state(result)["S"]["than"] == 1


def test_text_names_the_thread_that_waited():
    text = kscope("task-state", "-S", "--than", "20ms", "--", KNOWN, "sleeps", 1, 50_000).clean()
    assert re.match(r"task-state: \d+ known WAIT \d+\.\d+ ms\n.*prev_state=S.*\n.*sched_wakeup",
                    text.stdout)


@engines
def test_a_wait_that_is_open_at_exit_is_listed(engine):
    with started("cat", stdin=-1) as reader:
        wait_until(lambda: in_state(reader.pid, "S"))
        with running("task-state", "--format", "json", "--engine", engine, "-p",
                     reader.pid) as tool:
            reader.send_signal(signal.SIGSTOP)
            wait_until(lambda: in_state(reader.pid, "T"))
            time.sleep(0.2)
            tool.send_signal(signal.SIGINT)
            (row, ) = rows(finish(tool).clean(), "overdue")
    assert row["key"] == {"tid": reader.pid, "start": "T"} and row["values"]["age_ns"] > 150 * MS


def test_a_command_that_hangs_is_listed_when_time_is_up():
    (row, ) = rows(states("--duration", "500ms", "--", "sleep", 30), "overdue")
    assert row["key"]["start"] == "S" and row["labels"]["comm"] == "sleep"


def test_cpus_choose_the_stays_on_them():
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    with started(KNOWN, "sleeps", 10_000, 1000, **pinned(CPUS[0])) as here, \
            started(KNOWN, "sleeps", 10_000, 1000, **pinned(CPUS[1])) as there:
        result = states("-C", CPUS[0], "--perins", "--duration", "200ms")
    assert {"R", "S", "RD"} <= set(by_state(result, here.pid))
    assert not by_state(result, there.pid)


def test_the_off_cpu_graph_has_whole_stacks_and_all_the_waiting(tmp_path):
    path = tmp_path / "off.folded"
    found = by_state(whole_states("-g", "--export", path, "--", KNOWN, "sleeps", 40, 5000))
    stacks = folded(path)
    napping = [(frames, weight) for frames, weight in stacks if "nap" in frames]
    assert all(frames[:2] == ["known", "_start"] and "main" in frames for frames, _ in napping)
    assert sum(weight for _, weight in napping) >= found["S"]["total_ns"]
    waited_ns = sum(row["total_ns"] for state, row in found.items() if state != "R")
    assert sum(weight for _, weight in stacks) == pytest.approx(waited_ns, rel=0.1)


def test_with_than_the_graph_has_only_the_longer_waits(tmp_path):
    path = tmp_path / "off.folded"
    script = "import time\nfor seconds in 0.05, 0.4, 0.05: time.sleep(seconds)"
    result, = undisturbed(
        lambda: [kscope_json("task-state", "--than", "350ms", "--export", path, *python(script))])
    assert [weight for _, weight in folded(path)] == [by_state(result)["S"]["max_ns"]]


@pytest.mark.parametrize("words, message", [
    (["task-state", "-S", "--no-interruptible"], "contradict"),
    (["task-state", "--filter", "a,,b"], "empty name"),
    (["blktrace"], "needs a disk"),
    (["blktrace", "-d", "/dev/null"], "character device"),
    (["blktrace", "-d", KNOWN], "not a block device"),
    (["blktrace", "-d", "nosuchdisk"], "cannot find the device /dev/nosuchdisk"),
    (["blktrace", "-d", "/dev/null", "--", "true"], "whole machine"),
])
def test_bad_input_is_refused(words, message):
    result = kscope(*words)
    assert result.status == 2 and message in result.stderr


def test_blktrace_says_that_a_file_in_this_directory_is_no_disk(tmp_path):
    (tmp_path / "f").touch()
    result = kscope("blktrace", "-d", "f", cwd=tmp_path)
    assert result.status == 2 and "f is not a block device" in result.stderr
