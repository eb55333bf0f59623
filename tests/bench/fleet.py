# SPDX-License-Identifier: GPL-2.0-only
"""A crowded machine in a cgroup: 200 busy processes of 50 real programs, some short-lived."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, Command, Invalid, run

COPIES = 4
PERIOD_US = 100_000
START_UP_S = 5

JAVA = """public class Sorter {
    public static void main(String[] args) {
        for (var map = new java.util.TreeMap<String, Integer>();; map.clear())
            for (int i = 0; i < 10000; i++)
                map.merge(String.format("%x", i * 7919 % 1000), 1, Integer::sum);
    }
}"""
CXX = """#include <map>
#include <regex>
int count(const std::string &s) { return std::regex_match(s, std::regex("a+")); }
"""


def programs() -> list[Command]:
    """They run in the directory of prepare(). One that ends is started again."""
    texts = ["text"] * 2000
    source = str(ROOT / "lib/stack/spaces.c")
    c_flags = ["-std=gnu11", "-D_GNU_SOURCE", *(f"-I{ROOT / each}" for each in (
        "include", "lib", ".", "build/libperf/include"))]
    binary = "/usr/bin/perl"
    lasting: list[Command] = [
        ["java", "-XX:+PreserveFramePointer", "-XX:-UsePerfData", "-Xmx32m", "Sorter"],
        ["node", "-e", "for (const text = fs.readFileSync('rows.json', 'utf8');;) "
         "JSON.stringify(JSON.parse(text).sort((a, b) => a.line.localeCompare(b.line)))"],
        ["/usr/bin/python3", "-c", "import json, re\nwhile True: sorted(re.sub(r'\\W+', ' ', "
         "row['line']) for row in json.load(open('rows.json')))"],
        ["perl", "-ne", "$seen{lc $_}++ for split /\\W+/", *texts],
        ["bash", "-c", "f() { (($1)) && f $(($1 - 1)); x=${PWD//t/u}; }; while :; do f 9; done"],
        ["dash", "-c", "while :; do i=$((i + 1)); case $i in *7) x=${i%7};; esac; done"],
        ["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all select i + 1 from n) "
         "select sum(length(printf('%x', i))) from n"],
        ["jq", "map(.line | ascii_upcase) | sort | length", *["rows.json"] * 2000],
        ["mawk", "{ for (i = 1; i <= NF; i++) seen[$i]++ }", *texts],
        ["sed", "-E", "s/([a-z]+)_([a-z]+)/\\2_\\1/g", *texts],
        ["grep", "-cE", "([a-z]+)_\\1", *texts],
        ["openssl", "dgst", "-sha3-256", "/dev/zero"],
        ["iconv", "-f", "UTF-8", "-t", "UTF-16", *texts],
        *([name, "-c", *texts] for name in ("gzip", "bzip2", "zstd")),
        ["xz", "-1", "-c", *texts],
        *([name, "/dev/zero"] for name in ("sha256sum", "md5sum", "b2sum", "base64")),
        *([name, *texts] for name in ("od", "fmt", "wc", "strings")),
        ["seq", "-f", "%g", "inf"],
    ]
    passing: list[Command] = [
        ["clang", "-O2", "-g", "-c", "-o", "/dev/null", *c_flags, source],
        ["gcc", "-O2", "-S", "-o", "-", *c_flags, source],
        ["g++", "-O1", "-S", "-o", "-", "regex.cc"],
        ["clang-format", source],
        ["llc-14", "-o", "-", "code.ll"],
        ["opt-14", "-O2", "-S", "code.ll"],
        ["gofmt", "long.go"],
        ["objdump", "-d", binary],
        ["readelf", "-aW", binary],
        ["nm", "-DC", os.path.realpath(shutil.which("clang") or "clang")],
        ["git", "diff", "--no-index", "--patience", "--stat", "text", "sorted"],
        ["diff", "text", "sorted"],
        ["sort", "--parallel=1", "text"],
        ["lowdown", "-tman", "text"],
        ["/usr/sbin/bpftool", "btf", "dump", "file", "/sys/kernel/btf/vmlinux", "format", "c"],
        ["make", "-npf", "/dev/null", "text"],
        ["dpkg-query", "-S", "stdio.h"],
        ["busybox", "sort", "text"],
        ["tar", "-cf", "-", "-C", "/usr", "include"],
        ["find", "/usr/include", "-regex", ".*/s.*o\\.h"],
        ["ls", "-lR", "/usr/include"],
        ["du", "/usr/include"],
        ["factor", str(2**67 - 1), str(1_000_000_000_039 * 1_000_000_000_061)],
        ["ptx", source],
    ]
    return lasting + passing


def prepare(directory: Path) -> None:
    for name, *_ in programs():
        if not shutil.which(name):
            raise Invalid(f"{name} is not on PATH; run scripts/setup bench")
    lines = [line for path in sorted(ROOT.glob("lib/s*/*.c"))
             for line in path.read_text().splitlines(keepends=True)]
    for name, text in {
        "text": "".join(lines),
        "sorted": "".join(sorted(lines)),
        "rows.json": json.dumps([{"line": line} for line in lines[:5000]]),
        "Sorter.java": JAVA,
        "regex.cc": CXX,
        "long.go": "package p\n" + "func f(a int) int { return (a+1)*f(a-1) }\n" * 20_000,
    }.items():
        (directory / name).write_text(text)
    run(["javac", str(directory / "Sorter.java")])
    run(["clang", "-O1", "-S", "-emit-llvm", "-o", str(directory / "code.ll"),
         str(ROOT / "tests/workloads/known.c")])


def script(groups: set[Path]) -> str:
    """A shell that sleeps beside each process starts it again. All end when stdin does."""
    lines = [f"echo $$ >{group}/cgroup.procs || exit" for group in groups]
    for command in programs() * COPIES:
        success = 1 if "diff" in command else 0
        lines.append(f"(while {shlex.join(command)} >/dev/null 2>&1; [ $? = {success} ]; "
                     f"do :; done; echo {command[0]} failed) &")
    return "\n".join([*lines, "echo started", "read -r end", "kill -KILL 0"])


def mount_of(controller: str) -> Path:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    found = ([mount for _, mount, kind, options, *_ in mounts
              if kind == "cgroup" and controller in options.split(",")]
             or [mount for _, mount, kind, *_ in mounts if kind == "cgroup2"])
    if not found:
        raise Invalid(f"no cgroup mount has the {controller} controller")
    return Path(found[0])


def limit(group: Path, cores: float) -> None:
    quota_us = round(cores * PERIOD_US)
    if (group / "cpu.max").exists():
        (group / "cpu.max").write_text(f"{quota_us} {PERIOD_US}")
    else:
        (group / "cpu.cfs_quota_us").write_text(str(quota_us))


def give_way(group: Path) -> None:
    """Or the rest of the machine would get a two-hundredth of it."""
    for name, value in ("cpu.weight", "1"), ("cpu.shares", "10"):
        if (group / name).exists():
            (group / name).write_text(value)
            return
    raise Invalid(f"add +cpu to {group.parent}/cgroup.subtree_control")


def remove(group: Path) -> None:
    while (group / "cgroup.procs").read_text():
        time.sleep(0.05)
    group.rmdir()


@contextlib.contextmanager
def fleet(cores: float | None) -> Iterator[Path]:
    """Gives the cgroup to watch. Once its processes have started, they get at most `cores`."""
    watched, limited = (mount_of(name) / f"kscope-bench-{os.getpid()}"
                        for name in ("perf_event", "cpu"))
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        prepare(Path(directory))
        for group in {watched, limited}:
            group.mkdir()
            stack.callback(remove, group)
        give_way(limited)
        Path(directory, "fleet.sh").write_text(script({watched, limited}))
        shell = stack.enter_context(subprocess.Popen(
            ["sh", "fleet.sh"], cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True, start_new_session=True))
        assert shell.stdout
        if (first := shell.stdout.readline()) != "started\n":
            raise Invalid(f"the processes did not start: {first}")
        time.sleep(START_UP_S)
        if cores:
            limit(limited, cores)
        yield watched
        if failures := shell.communicate()[0]:
            raise Invalid(failures)
