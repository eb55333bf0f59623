# SPDX-License-Identifier: GPL-2.0-only
"""record, profile and page-faults against workloads whose time and faults are known."""

import gzip
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from folded import Folded
from gated import gated, release
from harness import KNOWN, KSCOPE, finish, kscope, kscope_json, running, started, wait_until


def folded(path):
    return Folded(Path(path).read_text()).stacks


def weight(stacks, *present, off_cpu):
    return sum(count for frames, count in stacks.items()
               if set(present) <= set(frames) and (frames[-1] == "[off-cpu]") == off_cpu)


def symbols(event):
    return [frame["symbol"] for frame in event.get("stack", [])]


@pytest.mark.alone
def test_record_sees_cpu_time_in_whole_stacks(tmp_path):
    result = kscope_json("record", "--export", tmp_path / "p.folded", "--", KNOWN, "burn", 600, 40)
    stacks = folded(tmp_path / "p.folded")
    on_cpu = weight(stacks, off_cpu=False)
    whole = sum(count for frames, count in stacks.items() if frames[-1] != "[off-cpu]"
                and "main" in frames and frames.count("descend") == 40)
    assert on_cpu == result.clean().summary["events"] == pytest.approx(600, rel=0.1)
    assert whole >= 0.98 * on_cpu
    assert result.summary["files"] == [str(tmp_path / "p.folded")]
    assert result.objects("row")[0]["values"] == {
        "on_cpu": on_cpu, "off_cpu": weight(stacks, off_cpu=True)}


@pytest.mark.alone
@pytest.mark.parametrize("sleeps, microseconds", [(50, 6000), (1000, 300)])
def test_record_puts_sleep_under_the_stack_that_slept(sleeps, microseconds, tmp_path):
    with started(KSCOPE, "record", "--export", tmp_path / "p.folded", "--", KNOWN, "sleeps", sleeps,
                 microseconds) as tool:
        stderr = tool.communicate()[1]
    took_ms = sleeps * float(re.search(r"([\d.]+) ns/op", stderr)[1]) / 1e6
    stacks = folded(tmp_path / "p.folded")
    asleep = weight(stacks, "main", "nap", off_cpu=True)
    assert 0.8 * 300 <= asleep <= took_ms + 2
    assert asleep + weight(stacks, "nap", off_cpu=False) == pytest.approx(took_ms, rel=0.1)


def test_tasks_too_brief_for_a_sample_are_accounted_for_or_reported(tmp_path):
    words = ["-F", 99, "--export", tmp_path / "p.folded", "--", KNOWN, "churn", 5000, 400]
    # Their two million system calls take 100 ms at the very least.
    for engine, frame in ("auto", "getppid_loop"), ("ring", "[between samples]"):
        assert "tasks exited" not in kscope("record", "--engine", engine, *words).stderr
        assert weight(folded(tmp_path / "p.folded"), frame, off_cpu=False) >= 5
    assert "401 tasks exited" in kscope("record", "--no-off-cpu", *words).stderr


def test_an_export_survives_its_directory_being_made_anew(tmp_path):
    (tmp_path / "b").mkdir()
    result = kscope("record", "--export", "b/p.folded", "--", "sh", "-c",
                    f"rm -r b; mkdir b; {KNOWN} burn 50 1", cwd=tmp_path)
    assert result.status == 0 and weight(folded(tmp_path / "b/p.folded"), "hot", off_cpu=False) > 9


def test_no_off_cpu_leaves_sleep_out(tmp_path):
    kscope("record", "--no-off-cpu", "--export", tmp_path / "p.folded", "--", KNOWN, "sleeps", 5,
           20_000).clean()
    assert weight(folded(tmp_path / "p.folded"), off_cpu=True) == 0


@pytest.mark.alone
def test_an_attached_thread_that_never_wakes_is_off_cpu_throughout(tmp_path):
    with gated("family", 1, 2) as target:
        kscope("record", "-p", target.pid, "--duration", "300ms", "--export",
               tmp_path / "p.folded").clean()
        assert release(target) == 6
    stacks = folded(tmp_path / "p.folded")
    assert 3 * 295 <= weight(stacks, "gated", off_cpu=True) <= 3 * 600
    assert weight(stacks, "[stack not seen]", off_cpu=True) == 0


@pytest.mark.alone
def test_record_attaches_to_a_running_program(tmp_path):
    with started(KNOWN, "burn", 100_000, 40) as target:
        with running("record", "-p", target.pid, "--export", tmp_path / "p.folded") as tool:
            ticks = Path(f"/proc/{target.pid}/stat")
            before = int(ticks.read_text().split()[13])
            wait_until(lambda: int(ticks.read_text().split()[13]) > before + 20)
            tool.send_signal(signal.SIGINT)
            finish(tool).clean()
        assert target.poll() is None
    stacks = folded(tmp_path / "p.folded")
    whole = weight(stacks, "main", "descend", off_cpu=False)
    assert whole >= 0.98 * weight(stacks, off_cpu=False) > 0


def test_record_outlasts_the_command_until_its_children_are_done(tmp_path):
    result = kscope("record", "--export", tmp_path / "p.folded", "--", "sh", "-c",
                    f"(sleep 0.2; exec {KNOWN} burn 200 3) & exit 5")
    assert result.status == 5
    assert weight(folded(tmp_path / "p.folded"), "descend", off_cpu=False) > 150


def test_ctrl_c_reaches_the_command_and_recording_goes_on(tmp_path):
    script = f"trap '{KNOWN} burn 200 3; exit 3' INT; echo up; while :; do sleep 0.02; done"
    with running("record", "--export", tmp_path / "p.folded", "--", "sh", "-c", script,
                 start_new_session=True,
                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as tool:
        assert tool.stdout.readline() == "up\n"
        os.killpg(tool.pid, signal.SIGINT)
        assert finish(tool).status == 3
    assert weight(folded(tmp_path / "p.folded"), "descend", off_cpu=False) > 150


def test_a_crashing_command_leaves_a_complete_default_profile(tmp_path):
    result = kscope("record", "--", "sh", "-c", f"{KNOWN} burn 100 3; kill -SEGV $$", cwd=tmp_path)
    profile = json.loads(gzip.decompress((tmp_path / "profile.json.gz").read_bytes()))
    assert result.status == 139 and "wrote profile.json.gz" in result.stdout
    assert any("descend" in thread["stringArray"] for thread in profile["threads"])


def test_a_command_that_cannot_start_costs_no_earlier_profile(tmp_path):
    (tmp_path / "profile.json.gz").write_text("earlier")
    assert kscope("record", "--", "no-such-program", cwd=tmp_path).status == 127
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_unwritable_export_is_refused_before_the_command_starts(tmp_path):
    result = kscope("record", "--export", tmp_path / "missing" / "p.svg", "--", "touch",
                    tmp_path / "ran")
    assert result.status == 1 and "p.svg" in result.stderr and not list(tmp_path.iterdir())


def test_progress_is_shown_on_a_terminal(tmp_path):
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 100))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    with open(master, "rb", buffering=0) as terminal, open(slave) as stderr:
        os.set_blocking(master, False)
        with started(KSCOPE, "record", "--", "cat", stdin=subprocess.PIPE, cwd=tmp_path,
                     stderr=stderr, env=environment) as tool:
            shown = bytearray()

            def progress():
                shown.extend(terminal.read(65536) or b"")
                return re.search(rb"recording: \d+ s, \d+ samples", shown)

            wait_until(progress, "the line of progress")
            assert finish(tool).status == 0


def test_an_ordinary_user_gets_user_stacks():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid=2, which allows user mode alone")
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        for program in KSCOPE, KNOWN:
            shutil.copy(program, directory)
        # A user's small ring holds all of these copies, but only 130 ms of full-sized ones.
        with started("./kscope", "record", "--export", "p.folded", "--format", "json",
                     "--user-callchain=dwarf,4096", "--", "sh",
                     "-c", "./known burn 300 40; ./known sleeps 10 10000", cwd=directory,
                     user=65534, group=65534, extra_groups=[]) as tool:
            result = finish(tool)
        stacks = folded(Path(directory) / "p.folded")
    assert (result.status, result.summary["lost"]) == (0, 0)
    assert result.objects("row")[0]["labels"]["modes"] == "user"
    assert weight(stacks, "main", "descend", off_cpu=False) > 250
    assert stacks["known", "[stack not seen]", "[off-cpu]"] >= 95


@pytest.mark.alone
def test_profile_samples_at_the_rate_asked_for():
    result = kscope_json("profile", "-F", 500, "--", KNOWN, "burn", 600, 1).clean()
    events = result.objects("event")
    assert len(events) == pytest.approx(300, rel=0.1)
    assert "stack" not in events[0] and events[-1]["comm"] == "known"


def test_profile_prints_frames_leaf_first():
    text = kscope("profile", "-g", "--exclude-kernel", "--", KNOWN, "burn", 100, 2).clean().stdout
    frame = r" +[0-9a-f]+ {}\+0x[0-9a-f]+ \(" + re.escape(KNOWN) + r"\)\n"
    assert re.search(r" known +\d+ \[\d+\] \d+\.\d{6}: profile: \d+ cpu-c\w+\n"
                     + frame.format("hot") + frame.format("descend") * 2, text)


@pytest.mark.parametrize("option, in_kernel",
                         [("--exclude-user", True), ("--exclude-kernel", False)])
def test_profile_keeps_one_mode(option, in_kernel):
    events = kscope_json("profile", "-g", option, "--", KNOWN, "syscalls", 10**6).objects("event")
    leaves = [int(event["stack"][0]["address"], 16) >= 1 << 63
              for event in events if "stack" in event]
    # A hardware counter's interrupt may skid into the other mode.
    share = 1 if events[0]["fields"]["counter"] == "cpu-clock" else 0.5
    assert len(leaves) > 5 and leaves.count(in_kernel) >= share * len(leaves)


@pytest.mark.alone
def test_profile_than_hides_what_is_not_busy():
    """300 samples in one second, or fewer over more; only those past 200 in a second show."""
    def shown(percent):
        return len(kscope_json("profile", "--than", percent, "--", KNOWN, "burn", 300, 1)
                   .objects("event"))
    assert shown(50) == 0 and 0 < shown(10) < 230


@pytest.mark.parametrize("words, status, message", [
    (["-F", 10**9], 1, "perf_event_max_sample_rate"),
    (["-F", 0], 2, "out of range"),
    (["--exclude-user", "--exclude-kernel"], 2, "leave nothing"),
    (["-G", "--exclude-guest"], 2, "leave nothing"),
    (["-g", "--user-callchain=lbr"], 2, "fp, dwarf or dwarf,BYTES"),
    (["-g", "--user-callchain=dwarf,70000"], 2, "65528"),
])
def test_profile_refuses_what_cannot_work(words, status, message):
    result = kscope("profile", *words, "--", "echo", "ran")
    assert (result.status, result.stdout) == (status, "") and message in result.stderr


def test_profile_is_a_source_with_its_own_stacks():
    result = kscope_json("trace", "-e", "syscalls:sys_enter_exit_group,profile/-F 200 -g/", "--",
                         KNOWN, "burn", 200, 5).clean()
    events = result.objects("event")
    assert sum(symbols(event).count("descend") == 5 for event in events if "stack" in event) > 30
    assert ["stack" in event for event in events if event["event"] != "profile"] == [False]


@pytest.mark.parametrize("words, kernel, user", [
    (["-g"], True, True),
    (["-g", "--no-user-callchain"], True, False),
    (["-g", "--no-kernel-callchain"], False, True),
])
def test_trace_records_the_halves_asked_for(words, kernel, user):
    result = kscope_json("trace", "-e", "timer:hrtimer_start", *words, "--user-callchain=dwarf"
                         if user else "-q", "--", KNOWN, "sleeps", 3, 1000)
    stacks = [symbols(event) for event in result.objects("event")]
    assert (sum("hrtimer_nanosleep" in stack for stack in stacks) >= 3) == kernel
    assert (sum("nap" in stack and "main" in stack for stack in stacks) >= 3) == user


def test_attributes_give_one_event_a_stack_and_limit_its_depth():
    result = kscope_json("trace", "--user-callchain=dwarf", "-e",
                         "sched:sched_switch//max-stack=3/,syscalls:sys_exit_clock_nanosleep,"
                         "syscalls:sys_enter_clock_nanosleep//stack/",
                         "--", KNOWN, "sleeps", 2, 1000).clean()
    depths = {event["event"].split(":")[1]: len(event.get("stack", []))
              for event in result.objects("event")}
    assert (depths["sched_switch"], depths["sys_exit_clock_nanosleep"]) == (3, 0)
    assert depths["sys_enter_clock_nanosleep"] > 3


def test_a_uprobe_has_its_direct_caller(tmp_path):
    kscope("trace", "-e", f'uprobe:probed@"{KNOWN}"', "--export", tmp_path / "p.folded", "--",
           KNOWN, "calls", 200).clean()
    assert {frames[-2:]: count for frames, count in folded(tmp_path / "p.folded").items()} \
        == {("often", "probed"): 150, ("seldom", "probed"): 50}


def test_flame_graph_counts_stacks_instead_of_printing_them(tmp_path):
    result = kscope("trace", "-e", "syscalls:sys_enter_getppid", "-g", "--flame-graph", "calls",
                    "--", KNOWN, "syscalls", 25, cwd=tmp_path).clean()
    assert len(result.stdout.splitlines()) == 25 + 2 and "wrote calls.svg" in result.stdout
    assert folded(tmp_path / "calls.folded").total() == 25


def test_page_faults_name_the_address_and_the_code(tmp_path):
    (tmp_path / "touch.c").write_text("""
        #include <sys/mman.h>
        __attribute__((noinline)) void touch(volatile char *page) { *page = 1; }
        int main(void) {
            char *pages = mmap((void *)0x7e0000000, 9 << 16, 3,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            for (int i = 0; i < 9; i++)
                touch(pages + (i << 16) + i);
        }""")
    subprocess.run(["cc", "-O1", "touch.c"], cwd=tmp_path, check=True)
    for words in [], ["-g"]:
        result = kscope_json("page-faults", *words, "--", tmp_path / "a.out")
        mine = [event for event in result.objects("event") if event["fields"]["addr"] >> 28 == 0x7e]
        assert [event["fields"]["addr"] for event in mine] \
            == [0x7e0000000 + (i << 16) + i for i in range(9)]
        assert all(event["fields"]["symbol"].startswith("touch+0x") for event in mine)
    assert all(symbols(event)[:2] == ["touch", "main"] for event in mine)
    assert all(event["fields"]["addr"] == event["fields"].get("di", event["fields"].get("x0"))
               for event in mine)


@pytest.mark.parametrize("words, advice", [
    (["--call-graph", "dwarf", "true"], "--user-callchain=dwarf"),
    (["--call-graph=dwarf", "true"], "--user-callchain=dwarf"),
    (["-a"], "every CPU is watched"),
    (["--irqs_disabled", "0", "true"], "=0"),
])
def test_perfs_habits_get_their_translation(words, advice):
    result = kscope("profile", *words)
    assert result.status != 0 and advice in result.stderr
