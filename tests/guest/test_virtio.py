# SPDX-License-Identifier: GPL-2.0-only
"""Events pushed through virtio-serial, from the oldest kernel that kscope supports to this one."""

import platform
import shutil
import socket
import subprocess
import tempfile

import pytest

from harness import KNOWN, KSCOPE, ROOT, finish, started

CALL = "syscalls:sys_enter_getppid"
BOOT_S = 600


@pytest.mark.wide
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the guests are x86-64")
def test_the_host_pulls_what_a_guest_pushes(tmp_path):
    script = (f'p=$(echo /dev/vport*p1); {KSCOPE} trace -e "{CALL}//push=\'$p\'/,'
              f'sched:sched_process_exec//push=\'$p\'/" -- {KNOWN} syscalls 2000')
    with tempfile.TemporaryDirectory() as short, open(tmp_path / "seen", "w+") as seen, \
            socket.create_server(f"{short}/port", family=socket.AF_UNIX) as port, \
            socket.create_server(("127.0.0.1", 0)) as relay:
        port.settimeout(BOOT_S)
        relay.settimeout(BOOT_S)
        source = f"//pull={relay.getsockname()[1]}/"
        with started(KSCOPE, "trace", "--pull-only", "-e",
                     f"{CALL}{source},sched:sched_process_exec{source}", stdout=seen) as host, \
                subprocess.Popen([ROOT / "tests/guest/run-in-guest", "--kernel", "6.1", "--timeout",
                                  str(BOOT_S), "--port", f"{short}/port", "--", "sh", "-c", script],
                                 cwd=ROOT) as guest, \
                port.accept()[0] as inward, relay.accept()[0] as outward:
            with outward.makefile("wb") as onward:
                shutil.copyfileobj(inward.makefile("rb"), onward)
            outward.close()
            assert guest.wait() == 0
            finish(host).clean()
        seen.seek(0)
        first, *calls = seen
    assert f"filename={KNOWN} " in first
    assert [line.split()[2:4] for line in calls if CALL in line] == [["G", "known"]] * 2000
