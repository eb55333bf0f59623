# SPDX-License-Identifier: GPL-2.0-only
"""blktrace on a disk whose delay is known."""

import mmap
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ENGINES, finish, kscope, running, wait_until

MS = 1_000_000
DISK, QUEUE = "/dev/nullb0", Path("/sys/block/nullb0/queue")
FIRST_SECTOR, SECTORS = 2048, 4096
engines = pytest.mark.parametrize("engine", ENGINES)


@pytest.fixture(scope="module")
def disk():
    """Each request takes 5 ms."""
    subprocess.run(["modprobe", "null_blk", "irqmode=2", "completion_nsec=5000000", "gb=1",
                    "hw_queue_depth=2"], check=True)
    wait_until(Path(DISK).exists)
    subprocess.run(["addpart", DISK, "1", str(FIRST_SECTOR), str(SECTORS)], check=True)
    yield
    subprocess.run(["rmmod", "null_blk"], check=True)


def read_sectors(sectors):
    fd = os.open(DISK, os.O_RDONLY | os.O_DIRECT)
    for sector in sectors:
        os.preadv(fd, [mmap.mmap(-1, 512)], 512 * sector)
    os.close(fd)


def stages(engine, device, work):
    with running("blktrace", "--format", "json", "--engine", engine, "-d", device) as tool:
        work()
        tool.send_signal(signal.SIGINT)
        result = finish(tool).clean()
    assert result.summary["unpaired"]["never_ended"] == 0
    return {(row["key"]["start"], row["key"]["end"]): row["values"]
            for row in result.objects("row")}


@engines
@pytest.mark.parametrize("scheduler, path", [
    ("none", [("getrq", "issue")]),
    ("mq-deadline", [("getrq", "insert"), ("insert", "issue")]),
])
def test_each_request_shows_the_disks_delay(disk, engine, scheduler, path):
    (QUEUE / "scheduler").write_text(scheduler)
    found = stages(engine, "nullb0", lambda: read_sectors(range(0, 400, 8)))
    assert list(found) == [*path, ("issue", "complete")]
    assert [stage["calls"] for stage in found.values()] == [50] * len(found)
    assert 5 * MS < found["issue", "complete"]["min_ns"] < 6 * MS


def test_merged_requests_complete_as_the_disk_counts_them(disk):
    def read_ahead():
        # These do not wait, so they queue up, and neighbours merge at either end.
        for sector in random.Random(1).sample(range(0, 2048, 8), 256):
            os.posix_fadvise(fd, 512 * sector, 4096, os.POSIX_FADV_WILLNEED)
        os.pread(fd, 2048 * 512, 0)
        wait_until(lambda: reads_merges_and_in_flight()[2] == 0)

    def reads_merges_and_in_flight():
        figures = (QUEUE.parent / "stat").read_text().split()
        return [int(figures[at]) for at in (0, 1, 8)]

    (QUEUE / "scheduler").write_text("mq-deadline")
    fd = os.open(DISK, os.O_RDONLY)
    before = reads_merges_and_in_flight()
    found = stages("auto", DISK, read_ahead)
    after = reads_merges_and_in_flight()
    os.close(fd)
    assert after[1] > before[1]
    assert found["issue", "complete"]["calls"] == after[0] - before[0]


def test_a_partition_ends_where_it_ends(disk):
    end = FIRST_SECTOR + SECTORS
    found = stages("ring", DISK + "p1",
                   lambda: read_sectors([FIRST_SECTOR - 1, FIRST_SECTOR, end - 1, end]))
    assert found["issue", "complete"]["calls"] == 2


def test_a_device_without_requests_is_refused():
    subprocess.run(["modprobe", "brd", "rd_nr=1"], check=True)
    result = kscope("blktrace", "-d", "/dev/ram0")
    assert result.status == 2 and "no request queue" in result.stderr
