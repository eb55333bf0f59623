# SPDX-License-Identifier: GPL-2.0-only
"""--listen, as Prometheus, promtool, pprof and careless clients see it."""

import contextlib
import gzip
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest

from gated import status_of
from harness import (ENGINES, KNOWN, KSCOPE, ROOT, SANITIZED, TIMEOUT, finish, kscope, started,
                     wait_until)
from listening import CONFINED, UNIT, confined, listening, unit_capabilities

GETPPID = "syscalls:sys_enter_getppid"
COUNT = f'kscope_stat_count_total{{event="{GETPPID}"}}'
CALLS = 'kscope_syscalls_calls_total{syscall="getppid"}'
PROFILE = "/debug/pprof/profile"
IDLE = ["stat", "-e", GETPPID, "-t", os.getpid()]


@contextlib.contextmanager
def puppet():
    """A Python process that runs each line that it is given."""
    script = ("import os, sys\nprint(flush=True)\n"
              "for line in sys.stdin: exec(line); print(flush=True)")
    with started(sys.executable, "-c", script, stdin=subprocess.PIPE) as process:
        def run(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"
        assert process.stdout.readline() == "\n"
        yield process.pid, run


def calls(count):
    return f"for _ in range({count}): os.getppid()"


def seeks(offsets):
    return f"for at in {offsets}: os.lseek(fd, at, 0)"


def check_with_promtool(agent):
    check = subprocess.run(["promtool", "check", "metrics"], input=agent.text(), text=True,
                           capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


@pytest.mark.parametrize("engine", ENGINES)
def test_counters_and_histograms_add_up_over_reports_as_the_json_does(engine, tmp_path):
    log = tmp_path / "rows.json"
    with puppet() as (pid, run), listening("syscalls", "-p", pid, "-i", 50, "--engine", engine,
                                           "--format", "json", "-o", log) as agent:
        for total in 1000, 2000:
            run(calls(1000))
            series = agent.wait_for(CALLS, total)
        check_with_promtool(agent)
        # A gauge speaks of the latest report only.
        wait_until(lambda: 'kscope_syscalls_max_seconds{syscall="getppid"}' not in agent.metrics())
    rows = [row["values"] for row in map(json.loads, log.read_text().splitlines())
            if row["type"] == "row" and row["key"].get("syscall") == "getppid"]
    seconds = pytest.approx(sum(row["total_ns"] for row in rows) / 1e9, abs=1e-10)
    name = "kscope_syscalls_duration_seconds"
    assert series[CALLS] == series[name + '_count{syscall="getppid"}'] == 2000
    assert series['kscope_syscalls_seconds_total{syscall="getppid"}'] == seconds
    assert series[name + '_sum{syscall="getppid"}'] == seconds
    longest = max(row["max_ns"] for row in rows) / 1e9
    for key, count in series.items():
        if bound := re.fullmatch(name + r'_bucket{syscall="getppid",le="(.*)"}', key):
            assert (count == 2000) == (float(bound[1]) >= longest)
    assert series["kscope_lost_events_total"] == 0
    assert series["process_cpu_seconds_total"] > 0


def test_a_histogram_has_the_known_numbers_in_its_buckets():
    with puppet() as (pid, run), listening("num-dist", "-p", pid, "-i", 50, "-e",
                                           "syscalls:sys_enter_lseek//num=offset/alias=seek/",
                                           ) as agent:
        run("fd = os.open('/dev/null', os.O_RDONLY)")
        run(seeks([0, 1, 2, 3, 4, 1023, 1024, 1 << 50]))
        series = agent.wait_for('kscope_num_dist_calls_total{event="seek"}', 8)
        check_with_promtool(agent)
    expected = {"-1": 0, "0": 1, "1": 2, "3": 4, "7": 5, "511": 5, "1023": 6, "2047": 7,
                str((1 << 40) - 1): 7, "+Inf": 8}
    assert {bound: series[f'kscope_num_dist_value_bucket{{event="seek",le="{bound}"}}']
            for bound in expected} == expected
    assert series['kscope_num_dist_value_sum{event="seek"}'] == 2057 + (1 << 50)


def test_a_tasks_name_cannot_break_out_of_its_label():
    with puppet() as (pid, run), listening("top", "-e", GETPPID, "--only-comm", "-p", pid,
                                           "-i", 50) as agent:
        run(r"""open('/proc/self/comm', 'wb', 0).write(b'a"} 1\n\\\xff\xc3\xa9')""")
        run(calls(7))
        agent.wait_for(r'kscope_top_sys_enter_getppid_total{comm="a\"} 1\\n\\\\xffé"}', 7)
        check_with_promtool(agent)


def test_rows_beyond_the_limit_are_summed_and_take_no_memory():
    name = "kscope_top_sys_enter_lseek_total"
    overflow = name + '{overflow="true"}'
    with puppet() as (pid, run), listening("top", "-e", "syscalls:sys_enter_lseek//key=offset/",
                                           "-p", pid, "-i", 20, "--max-series", 10) as agent:
        run("fd = os.open('/dev/null', os.O_RDONLY)")
        sizes = []
        for done in range(10000, 200001, 10000):
            run(seeks(f"range({done - 10000}, {done})"))
            series = agent.wait_for(overflow, done - 10)
            sizes.append(series["process_resident_memory_bytes"])
    counts = [count for key, count in series.items() if key.startswith(name)]
    assert (len(counts), sum(counts), series["kscope_series"]) == (11, 200000, 10)
    # Keeping the later 150,000 rows would take over 20 MB.
    assert SANITIZED or sizes[-1] - sizes[4] < 10 << 20


def test_a_profiler_that_reports_at_exit_reports_each_second():
    with puppet() as (pid, run), listening("syscalls", "-p", pid) as agent:
        run(calls(5))
        assert agent.wait_for(CALLS, 5)[CALLS] == 5


def test_lost_events_are_served():
    with puppet() as (pid, run), listening("top", "-e", "syscalls:sys_enter_lseek//key=offset/",
                                           "-p", pid, "-i", 100, "--max-keys", 1,
                                           "--engine", "ring") as agent:
        run("fd = os.open('/dev/null', os.O_RDONLY)")
        run(seeks("range(1000)"))
        series = agent.metrics()
    assert series["kscope_lost_events_total"] > 0
    assert series["kscope_lost_events_total"] + series["kscope_events_total"] == 1000


def test_a_total_row_is_not_counted_on_top_of_its_parts():
    with listening("percpu-stat", "-i", 20) as agent:
        cpus = wait_until(lambda: set(re.findall(r'cpu="([^"]*)"', agent.text())))
        check_with_promtool(agent)
    assert all(cpu.isdigit() for cpu in cpus)


@contextlib.contextmanager
def prometheus(directory, agents):
    config = (ROOT / "contrib" / "prometheus.yml").read_text().replace("15s", "200ms")
    targets = json.dumps([agent.address for agent in agents])
    (directory / "prometheus.yml").write_text(re.sub(r"\[.*\]", targets, config))
    log = directory / "log"
    with log.open("w") as output, started("prometheus", "--config.file=prometheus.yml",
                                          "--storage.tsdb.path=data",
                                          "--web.listen-address=127.0.0.1:0", cwd=directory,
                                          stderr=output):
        address = wait_until(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()),
                             "Prometheus to listen")[1]

        def query(text):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as client:
                client.request("GET", "/api/v1/query?query=" + urllib.parse.quote(text))
                response = client.getresponse()
                found = json.load(response)["data"]["result"] if response.status == 200 else []
            return sorted(float(each["value"][1]) for each in found)
        yield query


def test_prometheus_gets_the_known_counts_from_two_agents(tmp_path):
    with (puppet() as (one, run_one), puppet() as (other, run_other),
          listening("syscalls", "-p", one, "-i", 50) as first,
          listening("syscalls", "-p", other, "-i", 50, "--engine", "ring") as second,
          prometheus(tmp_path, [first, second]) as query):
        run_one(calls(3000))
        run_other(calls(500))
        # A scrape that times out makes the series stale, which hides them from a plain selector.
        latest = f"last_over_time({CALLS}[5m])"
        wait_until(lambda: query(f"sum({latest})") == [3500], "both agents to be scraped")
        assert query(latest) == [500, 3000]
        [median] = query("histogram_quantile(0.5, sum by (le) (last_over_time("
                         'kscope_syscalls_duration_seconds_bucket{syscall="getppid"}[5m])))')
        assert 0 < median < 0.001


def pprof(source, directory, *words):
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory),
                   "PPROF_TMPDIR": str(directory)}
    return subprocess.run(["go", "tool", "pprof", "-symbolize=none", *words, source], check=True,
                          capture_output=True, text=True, env=environment).stdout


def pull_top(agent, seconds, directory):
    return pprof(f"http://{agent.address}{PROFILE}?seconds={seconds}", directory, "-top")


def test_pprof_pulls_a_profile_with_names(tmp_path):
    with (started(KNOWN, "burn", 600000) as target,
          listening("profile", "-p", target.pid) as agent):
        top = pull_top(agent, 1.1, tmp_path)
        check_with_promtool(agent)
    assert re.search(r"Duration: [1-9][\d.]*s", top)
    assert re.search(r"% +main$", top, re.M)


def begin_profile(agent, seconds=300):
    connection = agent.ask(f"{PROFILE}?seconds={seconds}")
    # The server has taken that request by the time that it has answered two later ones.
    agent.text()
    agent.text()
    return contextlib.closing(connection)


def test_a_profile_has_only_its_own_time_and_is_sent_when_the_run_ends(tmp_path):
    with puppet() as (pid, run), listening("trace", "-e", GETPPID, "-g", "-p", pid) as agent:
        run(calls(100))
        with begin_profile(agent) as longer:
            run(calls(20))
            with begin_profile(agent) as shorter:
                run(calls(3))
                assert agent.stop().status == 0
                bodies = [each.getresponse().read() for each in (longer, shorter)]
    for body, count in zip(bodies, [23, 3]):
        (tmp_path / "profile").write_bytes(gzip.decompress(body))
        assert f" of {count} total" in pprof(tmp_path / "profile", tmp_path, "-top")


def test_profiles_are_limited_and_a_client_that_leaves_frees_its_place():
    with listening("profile", "-F", 9, "-t", os.getpid()) as agent:
        for bad in "0", "301", "-1", "soon", "":
            assert agent.get(f"{PROFILE}?seconds={bad}")[0] == 400
        with contextlib.ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(begin_profile(agent))
            assert agent.get(f"{PROFILE}?seconds=0.01")[0] == 429
        wait_until(lambda: agent.get(f"{PROFILE}?seconds=0.01")[0] == 200)


def test_requests_only_read_and_are_bounded():
    with listening(*IDLE) as agent:
        assert agent.host == "127.0.0.1"
        assert agent.get("/metrics", method="HEAD") == (200, b"")
        assert agent.get("/metrics", method="POST")[0] == 405
        assert agent.get("/../etc/passwd")[0] == 404
        assert agent.get(PROFILE) == (404, b"this run takes no stacks; start kscope with -g\n")
        # Unread bytes may reset the connection before the refusal is read.
        with contextlib.suppress(ConnectionError):
            assert agent.get("/metrics", headers={"X": "x" * 20000})[0] == 431
        with agent.connect() as client, contextlib.suppress(ConnectionError):
            client.sendall(b"\xffnonsense\r\n\r\n")
            assert b" 200 " not in client.recv(100)
        assert "kscope_info" in agent.text()


def test_slow_clients_stall_neither_the_count_nor_a_scrape():
    with (puppet() as (pid, run), contextlib.ExitStack() as stack,
          listening("num-dist", "-e", "syscalls:sys_enter_getppid//num=1/alias=" + "x" * 200 + "/",
                    "--perins", "-p", pid, "-i", 50, "--max-series", 100000) as agent):
        run("import threading")
        run("for _ in range(500): t = threading.Thread(target=os.getppid); t.start(); t.join()")
        agent.wait_for("kscope_events_total", 500)
        descriptors = Path(f"/proc/{agent.process.pid}/fd")
        before = len(list(descriptors.iterdir()))
        for _ in range(50):
            stack.enter_context(agent.connect()).sendall(b"GET /metr")
        # This one never reads its megabytes.
        stack.enter_context(agent.connect()).sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        run(calls(10))
        assert agent.wait_for("kscope_events_total", 510)["kscope_lost_events_total"] == 0
        assert len(list(descriptors.iterdir())) <= before + 32


@pytest.mark.parametrize("words, advice", [
    (["--listen", "65536"], "does not end in a port"),
    (["--listen", "127.0.0.1"], "does not end in a port"),
    (["--listen", "myhost:80"], "'myhost' is not an IP address"),
    (["--listen", "::1:80"], "such as 10.0.0.5 or [::1]"),
    (["--max-series", "5"], "limits what --listen serves"),
])
def test_a_bad_address_is_refused(words, advice):
    result = kscope(*IDLE, *words)
    assert result.status == 2 and advice in result.stderr


def test_a_port_in_use_is_refused_before_the_command_runs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = kscope("stat", "-e", GETPPID, "--listen", f"localhost:{taken.getsockname()[1]}",
                        "--", "touch", tmp_path / "ran")
    assert result.status == 1 and "choose another port" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_the_shipped_files_are_valid(tmp_path):
    subprocess.run(["promtool", "check", "config", ROOT / "contrib" / "prometheus.yml"],
                   check=True, capture_output=True)
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/kscope", KSCOPE))
    check = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True,
                           text=True)
    assert check.returncode == 0 and "kscope" not in check.stderr, check.stderr


def test_the_units_capabilities_are_enough():
    with (puppet() as (pid, run),
          listening("stat", "-e", GETPPID, "-p", pid, "-i", 50, "--engine", "bpf",
                    launcher=confined(unit_capabilities()), **CONFINED) as agent):
        assert set(status_of(agent.process.pid, "Uid")) == {"61999"}
        run(calls(1000))
        assert agent.wait_for(COUNT, 1000)[COUNT] == 1000


def test_each_of_the_units_capabilities_is_needed():
    for dropped in unit_capabilities():
        rest = [name for name in unit_capabilities() if name != dropped]
        with started(*confined(rest), "stat", "-e", GETPPID, "--engine", "bpf", "--duration", "1ms",
                     **CONFINED) as process:
            result = finish(process)
        assert result.status != 0 and result.stderr.startswith("kscope: "), dropped
