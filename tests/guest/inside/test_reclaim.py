# SPDX-License-Identifier: GPL-2.0-only
"""percpu-stat's reclaim, against the kernel's own trace."""

from pathlib import Path

from harness import kscope_json

CGROUPS = Path("/sys/fs/cgroup")
TRACE = Path("/sys/kernel/tracing/instances/reclaim")


def test_a_cgroup_at_its_limit_reclaims():
    group = CGROUPS / "tight"
    (CGROUPS / "cgroup.subtree_control").write_text("+memory")
    group.mkdir()
    TRACE.mkdir()
    try:
        (TRACE / "events/vmscan/mm_vmscan_memcg_reclaim_begin/enable").write_text("1")
        # The shell joins, reads a file into the page cache, and lowers the limit to below that.
        result = kscope_json("percpu-stat", "-i", 0, "--", "sh", "-c",
                             f"echo $$ >{group}/cgroup.procs; cat /bin/sh >/dev/null; "
                             f"echo 4096 >{group}/memory.high; echo max >{group}/memory.high; "
                             f"echo $$ >{CGROUPS}/cgroup.procs").clean()
        traced = (TRACE / "trace").read_text().count("mm_vmscan_memcg_reclaim_begin")
    finally:
        TRACE.rmdir()
        group.rmdir()
    assert sum(result.totals("cpu", "direct_reclaims").values()) == traced > 0
