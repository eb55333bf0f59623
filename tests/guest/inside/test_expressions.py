# SPDX-License-Identifier: GPL-2.0-only
"""The generated BPF and the filter dialect, against each older kernel's verifier and filters."""

import subprocess

import pytest

from harness import ROOT


@pytest.mark.parametrize("name", ["expr_bpf_test", "expr_ftrace_test"])
def test_expressions_agree_with_this_kernel(name):
    run = subprocess.run([ROOT / "build/release/tests/unit" / name], stdout=subprocess.PIPE,
                         stderr=subprocess.STDOUT, text=True, errors="replace")
    assert run.returncode == 0 and "SKIPPED" not in run.stdout, run.stdout
