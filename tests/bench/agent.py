# SPDX-License-Identifier: GPL-2.0-only
"""An agent that samples a crowded machine at 19 Hz, while its profiles and metrics are pulled."""

import math
import re
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pprof
from fleet import COPIES, fleet, programs
from measure import KSCOPE, Figure, Invalid, Settings, background, cpu_s, memory_mb

HZ = 19
PROFILE_S = 10
LOG_EVERY_S = 60
# Until then it still meets code that it has not seen, at any load.
FLAT_FROM_S = 600
# Functions of some large programs.
EXPECTED = ["_PyEval_EvalFrameDefault", "Perl_runops_standard", "llvm::", "v8::internal::",
            "Thread::call_run", "__libc_start_main"]
# busybox has neither unwind tables nor frame pointers. gofmt is stripped of the names that tell
# where a goroutine's stack ends.
OFTEN_CUT = {"busybox", "gofmt"}


@dataclass(frozen=True)
class Reading:
    time_s: float
    cpu_s: float
    resident_mb: float
    fleet_cpu_s: float


@dataclass
class Pulled:
    """What the profiles held. The counts are of samples, by program."""

    samples: Counter[str] = field(default_factory=Counter)
    cut: Counter[str] = field(default_factory=Counter)
    named: set[str] = field(default_factory=set)

    def add(self, profile: bytes) -> None:
        for comm, count, names in pprof.samples(profile):
            self.samples[comm] += count
            self.cut[comm] += count * ("[truncated]" in names)
            self.named |= {part for part in EXPECTED if any(part in name for name in names)}

    def percent_cut(self, but: set[str]) -> float:
        cut, samples = (sum(count for comm, count in counts.items() if comm not in but)
                        for counts in (self.cut, self.samples))
        return 100 * cut / samples


def fetch(url: str) -> bytes:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return bytes(response.read())


def metric(text: bytes, name: str) -> int:
    match = re.search(rf"^kscope_{name}_total (\d+)$".encode(), text, re.MULTILINE)
    if not match:
        raise Invalid(f"the agent has no metric for {name}")
    return int(match[1])


def address_of(agent: "subprocess.Popen[bytes]", log: Path) -> str:
    while not (match := re.search(r"http://[\d.:]+(?=\D)", log.read_text())):
        if agent.poll() is not None:
            raise Invalid(f"the agent ended early: {log.read_text()}")
        time.sleep(0.02)
    return match[0]


def read(pid: int, group: Path) -> Reading:
    """With its helpers. What they share with it is counted once."""
    helpers = list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    private_kb = sum(int(kb) for helper in helpers for kb in re.findall(
        r"Private_\w+: +(\d+)", Path(f"/proc/{helper}/smaps_rollup").read_text()))
    stat = group / "cpu.stat"
    used = re.search(r"usage_usec (\d+)", stat.read_text()) if stat.exists() else None
    return Reading(time.monotonic(), sum(map(cpu_s, [pid, *helpers])),
                   memory_mb(pid, "VmRSS") + private_kb * 1024 / 1e6,
                   int(used[1]) / 1e6 if used else math.nan)


def percent(first: Reading, last: Reading) -> float:
    return 100 * (last.cpu_s - first.cpu_s) / (last.time_s - first.time_s)


def pull(url: str, pid: int, group: Path, seconds: float) -> tuple[list[Reading], Pulled]:
    """One profile after another, with a reading after each. A long run prints its progress."""
    readings = [logged := read(pid, group)]
    pulled = Pulled()
    count = max(2, round(seconds / PROFILE_S))
    for _ in range(count):
        pulled.add(fetch(f"{url}/debug/pprof/profile?seconds={math.ceil(seconds / count)}"))
        samples = metric(fetch(f"{url}/metrics"), "events")
        readings.append(now := read(pid, group))
        if seconds > 2 * LOG_EVERY_S and now.time_s - logged.time_s >= LOG_EVERY_S:
            print(f"agent at {now.time_s - readings[0].time_s:4.0f} s: {now.resident_mb:.1f} MB, "
                  f"{percent(logged, now):.2f}% of a core, {samples:,} samples", flush=True)
            logged = now
    return readings, pulled


def crowded_machine(settings: Settings) -> list[Figure]:
    with fleet(settings.agent_cores) as group, tempfile.NamedTemporaryFile() as log, background(
            ["sh", "-c", 'exec "$@" 2>"$0"', log.name, KSCOPE, "profile", "-F", str(HZ), "-g",
             "--listen", "0", "--cgroups", group.name]) as agent:
        url = address_of(agent, Path(log.name))
        readings, pulled = pull(url, agent.pid, group, settings.agent_s * settings.scale)
        metrics = fetch(f"{url}/metrics")
        peak_mb = readings[-1].resident_mb + (memory_mb(agent.pid, "VmHWM")
                                              - memory_mb(agent.pid, "VmRSS"))

    first, middle, last = readings[0], readings[len(readings) // 2], readings[-1]
    seconds = last.time_s - first.time_s
    samples, lost = pulled.samples.total(), metric(metrics, "lost_events")
    due = HZ * (last.fleet_cpu_s - first.fleet_cpu_s)
    if lost or not samples or samples < 0.8 * due:
        raise Invalid(f"the agent took {samples} samples of {due:.0f}, and lost {lost}")
    # With fewer samples, a program may have none by chance.
    if samples > 1000 and (missing := set(EXPECTED) - pulled.named):
        raise Invalid(f"no profile names {', '.join(missing)}")
    return [
        Figure("agent: share of a core, in the second half", percent(middle, last), 0.5, "%",
               f"{percent(first, middle):.2f}% in the first, as it reads symbols; "
               f"{first.cpu_s:.2f} s to start"),
        Figure("agent: peak resident memory", peak_mb, 80, " MB",
               f"{COPIES} each of {len(programs())} programs, on "
               f"{(last.fleet_cpu_s - first.fleet_cpu_s) / seconds:.2f} cores for {seconds:.0f} s"),
        Figure("agent: memory after twice as long", last.resident_mb / middle.resident_mb,
               1.05 if seconds / 2 >= FLAT_FROM_S else math.inf, "x",
               f"{last.resident_mb:.1f} MB, against {middle.resident_mb:.1f}"),
        Figure("agent: cut stacks, but for busybox and Go", pulled.percent_cut(OFTEN_CUT), 0.5, "%",
               f"{pulled.percent_cut(set()):.1f}% with them, of {samples:,} samples"),
    ]
