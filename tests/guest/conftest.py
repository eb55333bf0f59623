# SPDX-License-Identifier: GPL-2.0-only
import os

import pytest

pytest.register_assert_rewrite("harness")

# They change the machine, so they never run outside a guest.
collect_ignore = [] if os.environ.get("KSCOPE_GUEST") else ["inside"]
