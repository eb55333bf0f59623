# SPDX-License-Identifier: GPL-2.0-only
"""Starts kscope with --listen, and reads what it serves."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess

from harness import KSCOPE, ROOT, TIMEOUT, finish, started, wait_until

UNIT = ROOT / "contrib" / "kscope@.service"


class Agent:
    def __init__(self, process):
        self.process = process
        self.said = ""
        while not (found := re.search(r"listening on http://(\S+):(\d+)\n", self.said)):
            line = process.stderr.readline()
            assert line, self.said
            self.said += line
        self.host, self.port = found[1], int(found[2])
        self.address = f"{self.host}:{self.port}"

    def connect(self):
        return socket.create_connection((self.host, self.port), TIMEOUT)

    def ask(self, path, method="GET", **options):
        """Sends a request, and returns the connection that the response will come on."""
        connection = http.client.HTTPConnection(self.address, timeout=TIMEOUT)
        connection.request(method, path, **options)
        return connection

    def get(self, path, **options):
        with contextlib.closing(self.ask(path, **options)) as connection:
            response = connection.getresponse()
            return response.status, response.read()

    def text(self):
        status, body = self.get("/metrics")
        assert status == 200
        return body.decode()

    def metrics(self):
        """Each series as it is written, without empty braces, and its value."""
        pairs = [line.rsplit(" ", 1) for line in self.text().split("\n")[:-1] if line[0] != "#"]
        series = {name.removesuffix("{}"): float(value) for name, value in pairs}
        assert len(series) == len(pairs)
        return series

    def wait_for(self, name, least):
        def reached():
            series = self.metrics()
            return series if series.get(name, 0) >= least else None
        return wait_until(reached, name)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return finish(self.process)


@contextlib.contextmanager
def listening(profiler, *words, launcher=(KSCOPE,), **options):
    with started(*launcher, profiler, "--listen", 0, *words,
                 **{"stdout": subprocess.DEVNULL, **options}) as process:
        agent = Agent(process)
        yield agent
        if process.returncode is None:
            result = agent.stop()
            assert result.status == 0, result.stderr


def unit_capabilities():
    text = UNIT.read_text()
    ambient, bounding = (re.search(rf"^{key}=(.*)", text, re.M)[1]
                         for key in ("AmbientCapabilities", "CapabilityBoundingSet"))
    assert ambient == bounding
    return ambient.split()


# LeakSanitizer stops the threads with ptrace, which a process that changed its user may not do.
CONFINED = {"env": {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}}


def confined(capabilities):
    """What starts kscope as the unit does: as a user of its own, with only these."""
    names = ",".join(["-all", *(f"+{name[4:].lower()}" for name in capabilities)])
    return ["setpriv", "--reuid=61999", "--regid=61999", "--clear-groups", "--no-new-privs",
            f"--bounding-set={names}", f"--inh-caps={names}", f"--ambient-caps={names}", KSCOPE]
