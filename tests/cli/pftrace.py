# SPDX-License-Identifier: GPL-2.0-only
"""Decodes a Perfetto trace with protoc, and holds it to the rules of the format."""

import codecs
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

SCHEMA = Path(__file__).with_name("perfetto.proto")
REPEATED = set(re.findall(r"repeated \w+ (\w+)", SCHEMA.read_text()))
TABLES = ("function_names", "build_ids", "mapping_paths", "mappings", "frames", "callstacks")
BEGIN, END, INSTANT, COUNTER = 1, 2, 3, 4


def value_of(text):
    if text[0] == '"':
        return codecs.escape_decode(text[1:-1])[0].decode(errors="surrogateescape")
    return text == "true" or (int(text) if text.lstrip("-").isdigit() else float(text))


def decode(path):
    """The packets, as dicts."""
    with open(path, "rb") as file:
        run = subprocess.run(["protoc", "--decode=Trace", f"-I{SCHEMA.parent}", SCHEMA.name],
                             stdin=file, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    nest = [{}]
    for line in run.stdout.splitlines():
        name, _, text = line.lstrip().partition(" ")
        if name == "}":
            nest.pop()
            continue
        name = name.rstrip(":")
        assert not name.isdigit(), f"field {name} is not in the schema"
        value = {} if text == "{" else value_of(text)
        if name in REPEATED:
            nest[-1].setdefault(name, []).append(value)
        else:
            nest[-1][name] = value
        if text == "{":
            nest.append(value)
    return nest[0]["packet"]


class Trace:
    """Reading one checks it. `events` has each kind's fields, with `time`, `on` (a CPU), `by`."""

    def __init__(self, path):
        self.packets = decode(path)
        self.processes, self.threads, self.tracks = {}, {}, {}
        self.events, self.on_track = defaultdict(list), defaultdict(list)
        self.stats, self.samples, self.times, self.timebases = [], [], [], []
        self.lossy_cpus, self.lost_samples = set(), 0
        # Each task that a switch put on a CPU, and that the next one there did not take off.
        self.vanished = []
        self.sequences, self.newest, self.running = {}, {}, {}
        self.interrupts, self.counts = set(), {}

        clocks = self.packets[0]["clock_snapshot"]["clocks"]
        self.clocks = {clock["clock_id"]: clock["timestamp"] for clock in clocks}
        assert sorted(self.clocks) == [1, 2, 3, 4, 5, 6]
        assert self.packets[1]["system_info"]["utsname"] == {
            "sysname": "Linux", "release": os.uname().release}
        for packet in self.packets:
            self.take(packet)
        assert not self.interrupts
        for events in self.events.values():
            events.sort(key=lambda event: event["time"])

    def take(self, packet):
        sequence = packet["trusted_packet_sequence_id"]
        assert sequence
        assert (packet.get("sequence_flags") == 1) == (sequence not in self.sequences)
        tables = self.sequences.setdefault(sequence, {name: {} for name in TABLES})
        for name in TABLES:
            for entry in packet.get("interned_data", {}).get(name, []):
                assert entry["iid"] == len(tables[name]) + 1
                tables[name][entry["iid"]] = entry
        if "trace_packet_defaults" in packet:
            self.timebases.append(
                packet["trace_packet_defaults"]["perf_sample_defaults"]["timebase"])
        for process in packet.get("process_tree", {}).get("processes", []):
            self.processes[process["pid"]] = process
        for thread in packet.get("process_tree", {}).get("threads", []):
            assert thread["tgid"] in self.processes
            self.threads[thread["tid"]] = thread
        if "track_descriptor" in packet:
            self.take_track(packet["track_descriptor"])
        if "track_event" in packet:
            event = packet["track_event"]
            assert ("counter" in self.tracks[event["track_uuid"]]) == (event["type"] == COUNTER)
            self.on_track[event["track_uuid"]].append({**event, "time": packet["timestamp"]})
        if "sys_stats" in packet:
            self.stats.append({**packet["sys_stats"], "time": packet["timestamp"]})
        if "ftrace_events" in packet:
            assert packet["trusted_pid"]
            self.take_bundle(packet["ftrace_events"])
        if "perf_sample" in packet:
            assert packet["sequence_flags"] == 2
            self.take_sample(packet["perf_sample"], packet["timestamp"], sequence)

    def take_track(self, track):
        assert track["uuid"] and track["uuid"] not in self.tracks
        if "thread" in track:
            assert self.tracks[track["parent_uuid"]]["process"]["pid"] == track["thread"]["pid"]
            assert track["thread"]["tid"] != track["thread"]["pid"]
        if "process" in track:
            assert track["process"]["pid"] in self.processes
        self.tracks[track["uuid"]] = track

    def take_bundle(self, bundle):
        cpu = bundle["cpu"]
        if bundle.get("lost_events"):
            self.lossy_cpus.add(cpu)
            self.running.pop(cpu, None)
        for event in bundle.get("event", []):
            kind, = set(event) - {"timestamp", "pid"}
            fields = event[kind]
            assert event["timestamp"] >= self.newest.get(cpu, 0)
            self.newest[cpu] = event["timestamp"]
            self.times.append(event["timestamp"])
            self.events[kind].append({**fields, "time": event["timestamp"], "on": cpu,
                                      "by": event["pid"]})
            if kind == "sched_switch":
                assert event["pid"] == fields["prev_pid"]
                if self.running.get(cpu, event["pid"]) != event["pid"]:
                    self.vanished.append(self.running[cpu])
                self.running[cpu] = fields["next_pid"]
            elif kind.startswith(("softirq", "irq_handler")):
                family, half = kind.rsplit("_", 1)
                assert ((cpu, family) in self.interrupts) == (half == "exit")
                self.interrupts ^= {(cpu, family)}

    def take_sample(self, sample, time, sequence):
        if "kernel_records_lost" in sample:
            self.lost_samples += sample["kernel_records_lost"]
            return
        tables, frames = self.sequences[sequence], []
        assert sample["timebase_count"] > self.counts.get((sequence, sample["cpu"]), 0)
        self.counts[sequence, sample["cpu"]] = sample["timebase_count"]
        for iid in tables["callstacks"][sample["callstack_iid"]]["frame_ids"]:
            frame = tables["frames"][iid]
            mapping = tables["mappings"][frame["mapping_id"]]
            frames.append({
                "name": tables["function_names"][frame["function_name_id"]]["str"],
                "path": "/".join(tables["mapping_paths"][part]["str"]
                                 for part in mapping["path_string_ids"]),
                "build_id": os.fsencode(tables["build_ids"][mapping["build_id"]]["str"]).hex(),
                "rel_pc": frame["rel_pc"]})
        self.samples.append({**sample, "time": time, "frames": frames,
                             "stack": ";".join(frame["name"] for frame in frames)})

    def named(self, name):
        """The events on the track of that name."""
        uuid, = (uuid for uuid, track in self.tracks.items() if track.get("name") == name)
        return self.on_track[uuid]

    def of_process(self, pid):
        """The events on a process's own track."""
        uuid, = (uuid for uuid, track in self.tracks.items()
                 if track.get("process", {}).get("pid") == pid)
        return self.on_track[uuid]

    def generic(self, name):
        """The generic events of that name, with their fields merged in."""
        return [{**event, **{field["name"]: list(field.values())[1]
                             for field in event.get("field", [])}}
                for event in self.events["generic"] if event["event_name"] == name]

    def child_of(self, parent):
        """Not counting a helper of kscope's, which keeps its command line."""
        children = [pid for pid, process in self.processes.items() if process["ppid"] == parent]
        pid, = (pid for pid in children if len(children) == 1 or
                self.processes[pid].get("cmdline") != self.processes[parent].get("cmdline"))
        return pid
