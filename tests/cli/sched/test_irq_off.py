# SPDX-License-Identifier: GPL-2.0-only
"""irq-off and watchdog, as far as they go without stalling a CPU; the guests do that."""

import pytest

from harness import kscope, kscope_json


@pytest.mark.alone
def test_stalls_add_up_and_each_exceeds_the_threshold():
    # About every other step is a little longer than the period.
    result = kscope_json("irq-off", "--period", "1ms", "--than", 1_000_001, "-i", 100,
                         "--duration", "300ms").clean()
    steps = [event["fields"]["step_ns"] for event in result.objects("event")]
    assert 20 < len(steps) < result.summary["events"] and min(steps) > 1_000_001
    assert sum(result.totals("cpu", "stalls").values()) == len(steps)
    assert sum(result.totals("cpu", "total_ns").values()) == sum(steps)


@pytest.mark.parametrize("words, message", [
    (["irq-off", "--period", "5ms", "--than", "5ms"], "must exceed --period"),
    (["irq-off", "--period", "2"], "would drop ticks"),
    (["irq-off", "--period", "0"], "would drop ticks"),
    (["irq-off", "--exclude-user"], "does not take --exclude-user"),
    (["irq-off", "--sched_policy", "0"], "does not take --sched_policy"),
    (["irq-off", "--", "true"], "whole CPUs"),
    (["watchdog", "--", "true"], "whole CPUs"),
])
def test_what_would_invent_stalls_is_refused(words, message):
    result = kscope(*words)
    assert result.status == 2 and message in result.stderr
