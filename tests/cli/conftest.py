# SPDX-License-Identifier: GPL-2.0-only
import os

import pytest

pytest.register_assert_rewrite("harness")


def pytest_configure():
    if os.geteuid() != 0:
        pytest.exit("these tests trace the real kernel; run them as root", returncode=1)
