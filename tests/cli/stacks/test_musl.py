# SPDX-License-Identifier: GPL-2.0-only
"""musl's library is stripped, and has neither unwind tables nor frame pointers."""

import platform
import subprocess

import pytest

from harness import kscope

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64",
                                reason="only x86-64 is unwound by its instructions")

LEAKY = """
#include <stdlib.h>
void *volatile seen;
__attribute__((noipa)) void leaky(void) { seen = malloc(300); }
int main(void)
{
    for (int i = 0; i < 100; i++) {
        leaky();
        free(seen = malloc(1000 * i));
    }
    return 0;
}
"""


def test_leaks_are_booked_to_the_callers_of_malloc(tmp_path):
    subprocess.run(["musl-gcc", "-O2", "-x", "c", "-", "-o", tmp_path / "app"], input=LEAKY,
                   text=True, check=True)
    result = kscope("kmemleak", "--export", tmp_path / "leaks.folded", "--", tmp_path / "app")
    [line] = (tmp_path / "leaks.folded").read_text().splitlines()
    assert result.status == 0 and line.endswith(";main;leaky;malloc 30000")
