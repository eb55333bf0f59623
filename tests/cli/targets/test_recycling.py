# SPDX-License-Identifier: GPL-2.0-only
"""A long run frees the stacks that it is done with, and those that it holds stay right."""

import contextlib
import json
import re
import signal
import subprocess

import pytest

from harness import ENGINES, WORKLOADS, finish, running, started, wait_until
from listening import listening

SEEK = "syscalls:sys_enter_lseek"
STACKS = ["-g", "--no-kernel-callchain", "--user-callchain=fp", "-m", 256]
# A ring holds this many, so none is lost however busy the machine is.
BATCH = 1500


def spelt(stack):
    bits = [{"zero": "0", "one": "1"}.get(frame["symbol"], "") for frame in stack]
    assert len("".join(bits)) == 21, stack
    return int("".join(bits), 2)


class Run:
    def __init__(self, target, agent, log):
        self.target, self.agent, self.log = target, agent, log

    def seek(self, end, batch=BATCH, seen="kscope_events_total", unseen=0):
        for first in range(0, end, batch):
            last = min(first + batch, end)
            print(first, last, file=self.target.stdin, flush=True)
            assert self.target.stdout.readline() == "done\n"
            self.agent.wait_for(seen, last - unseen)

    def stacks_held(self):
        self.agent.process.send_signal(signal.SIGUSR2)
        lines = self.agent.process.stderr
        return int(next(filter(None, (re.match(r"stacks: (\d+)", line) for line in lines)))[1])

    def objects(self):
        result = self.agent.stop()
        assert result.status == 0 and "table of stacks" not in result.stderr
        return [json.loads(line) for line in self.log.read_text().splitlines()]


@pytest.fixture
def watch(tmp_path):
    with contextlib.ExitStack() as stack:
        def start(*words, kept=True, script=()):
            log = tmp_path / "log"
            target = stack.enter_context(started(WORKLOADS / "paths", stdin=subprocess.PIPE))
            out = stack.enter_context(open(log if kept else "/dev/null", "w"))
            agent = stack.enter_context(listening(*words, *STACKS, "--format", "json", "-p",
                                                  target.pid, *script, stdout=out))
            return Run(target, agent, log)
        yield start


@pytest.mark.parametrize("engine", ENGINES)
def test_each_row_has_its_own_stack_while_others_are_freed(watch, engine):
    run = watch("top", "-e", f"{SEEK}//key=offset/", "--engine", engine, "-i", 20, "--max-keys",
                2 * BATCH, "--max-series", 1)
    run.seek(12 * BATCH, seen='kscope_top_sys_enter_lseek_total{overflow="true"}', unseen=1)
    assert run.stacks_held() < 10 * BATCH
    rows = [item for item in run.objects() if item["type"] == "row"]
    assert sorted(row["key"]["offset"] for row in rows) == list(range(12 * BATCH))
    assert all(spelt(row["stack"]) == row["key"]["offset"] for row in rows)


@pytest.mark.wide
@pytest.mark.parametrize("engine", ENGINES)
def test_an_agent_outlives_the_table_of_stacks(watch, engine):
    run = watch("top", "-e", SEEK, "--engine", engine, "-i", 10, kept=False)
    run.seek(1_100_000, 2 * BATCH)
    metrics = run.agent.metrics()
    assert metrics["kscope_lost_stacks_total"] == metrics["kscope_lost_events_total"] == 0
    assert run.stacks_held() < 100_000


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pending_start_keeps_its_stack(watch, engine):
    """Each call replaces the start of the one before, but that of 77 stays to the end."""
    run = watch("multi-trace", "-e", f"{SEEK}//key=(offset==77)/", "-e",
                "syscalls:sys_enter_sync//key=0/", "--than", "1ms", "--engine", engine, "-i", 20,
                "--max-keys", 2 * BATCH)
    run.seek(12 * BATCH, seen='kscope_unpaired_starts_total{cause="replaced"}', unseen=2)
    assert run.stacks_held() < 10 * BATCH
    overdue = [item for item in run.objects() if item.get("table") == "overdue"]
    assert 77 in [spelt(row["stack"]) for row in overdue]


def test_the_events_that_a_script_keeps_have_their_stacks(watch, tmp_path):
    (tmp_path / "keep.py").write_text(f"""
kept = []
def __sample__(event):
    if event.offset % 100 == 0:
        kept.append(event)
def __exit__():
    import json
    with open({str(tmp_path / "kept")!r}, "w") as file:
        json.dump([(event.offset, event._callchain) for event in kept], file)
""")
    run = watch("python", "-e", SEEK, script=[tmp_path / "keep.py"])
    run.seek(6 * BATCH)
    assert run.stacks_held() < 3 * BATCH
    run.objects()
    kept = json.loads((tmp_path / "kept").read_text())
    assert [(number, spelt(stack)) for number, stack in kept] == [
        (number, number) for number in range(0, 6 * BATCH, 100)]


def test_a_leak_keeps_its_stack(watch):
    """Each call allocates object 1 anew, but that of 77 allocates object 2."""
    run = watch("kmemleak", "--alloc", f"{SEEK}//ptr=(1+(offset==77))/size=(offset+1)/", "--free",
                "syscalls:sys_enter_sync//ptr=0/")
    run.seek(6 * BATCH)
    assert run.stacks_held() < 3 * BATCH
    assert 77 in [spelt(item["stack"]) for item in run.objects() if "stack" in item]


def test_the_window_of_overwrite_keeps_its_stacks(watch):
    run = watch("trace", "-e", SEEK, "--overwrite", "-i", "1h")
    run.seek(4 * BATCH, 500)
    events = [item for item in run.objects() if item["type"] == "event"]
    assert len(events) > 2 * BATCH
    assert all(spelt(event["stack"]) == event["fields"]["offset"] for event in events)


def test_a_profile_that_is_being_pulled_keeps_its_stacks(watch):
    run = watch("trace", "-e", SEEK, kept=False)
    with contextlib.closing(run.agent.ask("/debug/pprof/profile?seconds=300")) as request:
        # Requests are taken in turn, so the first is under way once another is answered.
        wait_until(run.agent.metrics)
        run.seek(4 * BATCH)
        assert run.stacks_held() == 4 * BATCH
        result = run.agent.stop()
        assert request.getresponse().status == 200
    assert result.status == 0 and "table of stacks" not in result.stderr


@pytest.mark.wide
def test_a_mount_can_go_once_its_programs_have_exited(tmp_path):
    script = f"""mount -t tmpfs none {tmp_path} && cp {WORKLOADS}/paths {tmp_path} && read go &&
        echo 0 1 | {tmp_path}/paths && read go &&
        until umount {tmp_path} 2>/dev/null; do sleep 0.2; done"""
    with started("unshare", "--mount", "sh", "-c", script, stdin=subprocess.PIPE) as shell:
        with running("trace", "-e", f"{SEEK}/fd!=0/", *STACKS, "-p", shell.pid) as tool:
            print(file=shell.stdin, flush=True)
            # Until kscope has opened the file, nothing keeps the mount.
            assert any(" zero+" in line for line in tool.stdout)
            assert finish(shell, "\n").status == 0
