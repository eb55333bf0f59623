# SPDX-License-Identifier: GPL-2.0-only
"""What other users and web pages can get from exports and listeners."""

import contextlib
import gzip
import os
import re
import socket
import subprocess

import pytest
from harness import KSCOPE, TIMEOUT, finish, kscope, started, wait_until
from listening import listening
from pftrace import decode

OTHER = 61998
KMALLOC = "kmem:kmalloc"
IDLE = "trace", "-e", "syscalls:sys_enter_swapoff"


def in_kernel(number):
    return 0xff00000000000000 <= number < 0xffffffffff000000


def addresses_in(data):
    """Those that are written as varints, in hex or in decimal."""
    numbers = [int(text, 16) for text in re.findall(rb"\b(?:0x)?ff[0-9a-f]{14}\b", data)]
    numbers += map(int, re.findall(rb"\b18\d{18}\b", data))
    numbers += (sum((byte & 0x7f) << 7 * i for i, byte in enumerate(varint))
                for varint in re.findall(rb"[\x80-\xff]{8}\xff\x01", data))
    return list(filter(in_kernel, numbers))


def test_no_export_holds_a_kernel_address(tmp_path):
    names = ["a.svg", "a.html", "a.folded", "a.json", "a.pb.gz", "a.pftrace"]
    result = kscope("trace", "-e", KMALLOC, "-g", "--format", "json",
                    *(f"--export={name}" for name in names), "--", "ls", cwd=tmp_path)
    assert addresses_in(result.stdout.encode())
    for name in names:
        data = (tmp_path / name).read_bytes()
        data = gzip.decompress(data) if name.endswith(".gz") else data
        assert b"kmalloc" in data and addresses_in(data) == [], name

    # Stand-ins are equal where the addresses are, and sizes are as they were.
    real = [event["fields"] for event in result.objects("event")]
    shown = [{field["name"]: field.get("uint_value") for field in event["generic"]["field"]}
             for packet in decode(tmp_path / "a.pftrace")
             for event in packet.get("ftrace_events", {}).get("event", [])]
    for field in "ptr", "call_site":
        def shape(events):
            values = [event[field] for event in events]
            return sorted(map(values.count, set(values)))
        assert shape(shown) == shape(real)
    assert sorted(e["bytes_req"] for e in shown) == sorted(e["bytes_req"] for e in real)


def test_no_export_of_a_replay_holds_a_kernel_address(tmp_path):
    names = ["a.svg", "a.html", "a.folded", "a.json", "a.pb.gz", "a.pftrace"]
    kscope("trace", "-e", KMALLOC, "-g", "--export", "run.ks", "--", "ls", cwd=tmp_path)
    result = kscope("trace", "-e", KMALLOC, "-g", "--format", "json", "--input", "run.ks",
                    *(f"--export={name}" for name in names), cwd=tmp_path)
    assert addresses_in(result.objects("event")[0]["stack"][0]["address"].encode())
    for name in names:
        data = (tmp_path / name).read_bytes()
        data = gzip.decompress(data) if name.endswith(".gz") else data
        assert b"kmalloc" in data and addresses_in(data) == [], name


@pytest.mark.parametrize("printkey", ["", '/printkey=printf("at %lx", key)', "/printkey=key"])
def test_an_agent_serves_no_kernel_address(printkey):
    with started("sh", "-c", "while read line; do ls; done", stdin=subprocess.PIPE) as shell, \
            listening("top", "-e", f"{KMALLOC}//key=call_site{printkey}/", "-i", 20,
                      "-p", shell.pid) as agent:
        print(file=shell.stdin, flush=True)
        text = wait_until(lambda: (text := agent.text()).count("\nkscope_top_") > 3 and text)
    assert addresses_in(text.encode()) == []


def test_a_served_profile_holds_no_kernel_address():
    with started("sh", "-c", "while :; do ls >/dev/null; sleep 0.02; done") as shell, \
            listening("trace", "-e", KMALLOC, "-g", "-p", shell.pid) as agent:
        def profile():
            data = gzip.decompress(agent.get("/debug/pprof/profile?seconds=0.1")[1])
            return b"[kernel.kallsyms]" in data and data
        assert addresses_in(wait_until(profile)) == []


def test_a_loopback_listener_answers_only_to_its_own_names():
    own = ["localhost", "LOCALHOST:8080", "127.0.0.1:1", "127.1.2.3", "[::1]:9464"]
    foreign = ["example.test", "localhost.example.test", "127.0.0.1.example.test:80", "192.0.2.1",
               "[2001:db8::1]", "["]
    with listening(*IDLE) as agent:
        statuses = [agent.get("/metrics", headers={"Host": host})[0] for host in own + foreign]
    assert statuses == [200] * len(own) + [403] * len(foreign)


def connect_as(user, family, address):
    """A socket belongs to whoever made it."""
    os.seteuid(user)
    try:
        client = socket.socket(family)
    finally:
        os.seteuid(0)
    client.settimeout(TIMEOUT)
    client.connect(address)
    return client


@pytest.mark.parametrize("family, host", [(socket.AF_INET, "127.0.0.1"),
                                          (socket.AF_INET6, "::ffff:127.0.0.1")])
def test_a_loopback_stream_is_only_for_its_own_user(family, host):
    if family == socket.AF_INET6 and not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    with started(KSCOPE, "trace", "-e", "syscalls:sys_enter_swapoff//push=0/",
                 env={**os.environ, "SUDO_UID": str(OTHER + 1)}) as sender:
        port = int(re.search(r"listening on \S+:(\d+)", sender.stderr.readline())[1])
        for user, first in (OTHER, b""), (0, b"\x89"), (OTHER + 1, b"\x89"):
            with contextlib.closing(connect_as(user, family, (host, port))) as client:
                assert client.recv(1) == first
        sender.terminate()
        assert f"turned away a client of user {OTHER}" in finish(sender).stderr
