# SPDX-License-Identifier: GPL-2.0-only
"""nested-trace on kprobes, and what of it and kmemprof depends on the kernel."""

from harness import KNOWN, kscope_json
from test_kmemprof import test_the_kernels_allocations_add_up  # noqa: F401
from test_nested_trace import (  # noqa: F401
    test_calls_too_deep_for_a_return_probe_are_left_out_and_counted)


def test_kernel_functions_nest_across_a_sleep():
    groups = [word for name in ("hrtimer_nanosleep", "schedule")
              for word in ("-e", f"kprobe:{name},kretprobe:{name}")]
    result = kscope_json("nested-trace", *groups, "--", KNOWN, "sleeps", 10, 50000).clean()
    calls, total = result.totals("path", "calls"), result.totals("path", "total_ns")
    assert calls["hrtimer_nanosleep"] == calls["hrtimer_nanosleep;schedule"] == 10
    assert total["hrtimer_nanosleep"] > max(total["hrtimer_nanosleep;schedule"], 500e6)
