# SPDX-License-Identifier: GPL-2.0-only
"""nested-trace on kprobes, and what of return probes and kmemprof depends on the kernel."""

import pytest
from harness import ENGINES, KNOWN, kscope_json
from test_kmemprof import test_the_kernels_allocations_add_up  # noqa: F401
from test_returns import EXITS


@pytest.mark.parametrize("engine", ENGINES)
def test_this_kernel_follows_tail_calls_and_loops(engine):
    names = {"twice": "uretprobe", "indirect": "uretprobe", "drain": "uprobe"}
    events = [f'{kind}:{name}@"{EXITS}"' for name, kind in names.items()]
    result = kscope_json("top", "--engine", engine, "--no-inherit", "-e", ",".join(events), "--",
                         EXITS).clean()
    assert [result.totals("pid", name).total() for name in names] == [30] * 3


def test_kernel_functions_nest_across_a_sleep():
    groups = [word for name in ("hrtimer_nanosleep", "schedule")
              for word in ("-e", f"kprobe:{name},kretprobe:{name}")]
    result = kscope_json("nested-trace", *groups, "--", KNOWN, "sleeps", 10, 50000).clean()
    calls, total = result.totals("path", "calls"), result.totals("path", "total_ns")
    assert calls["hrtimer_nanosleep"] == calls["hrtimer_nanosleep;schedule"] == 10
    assert total["hrtimer_nanosleep"] > max(total["hrtimer_nanosleep;schedule"], 500e6)
