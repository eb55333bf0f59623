# SPDX-License-Identifier: GPL-2.0-only
"""misc and kcore, as far as they change and read nothing of this machine."""

import pytest

from harness import KSCOPE, kscope, kscope_json


def test_misc_shows_the_bpf_programs_that_its_command_loads():
    result = kscope_json("misc", "--", KSCOPE, "top", "--engine", "bpf", "-e",
                         "signal:signal_generate", "-o", "/dev/null", "--", "true").clean()
    events = result.objects("event")
    loads = [event["fields"] for event in events
             if event["event"] == "misc:bpf_event" and event["fields"]["action"] == "load"]
    symbols = [event["fields"]["name"] for event in events
               if event["event"] == "misc:ksymbol" and event["fields"]["action"] == "reg"]
    assert any("kscope" in name for name in symbols)
    assert loads and all(any(name.startswith(f"bpf_prog_{load['tag']}") for name in symbols)
                         for load in loads)


@pytest.mark.parametrize("words, message", [
    (["misc", "-g"], "no stack"),
    (["kcore"], "needs ADDR|SYMBOL"),
    (["kcore", "schedul"], "did you mean schedule?"),
    (["kcore", "0x12zz"], "neither a symbol nor a 64-bit address"),
    (["kcore", "schedule", "0"], "COUNT"),
    (["kcore", "-8", "schedule", "3000000"], "COUNT"),
])
def test_bad_input_is_explained(words, message):
    result = kscope(*words)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_kernel_that_names_no_variables_is_the_reason_for_an_unknown_one():
    with open("/proc/kallsyms") as symbols:
        has_variables = any(line.endswith(" jiffies\n") for line in symbols)
    assert ("CONFIG_KALLSYMS_ALL" in kscope("kcore", "jiffiez").stderr) != has_variables
