# SPDX-License-Identifier: GPL-2.0-only
"""Whatever llvm-symbolizer or perf can name in a program, kscope names, at every instruction."""

import json
import os
import platform
import random
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness import kscope_json

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86 code")

SOURCES = Path(__file__).with_name("named")
OWN_FUNCTIONS = "main|work|rare|cloned|app|_ZN3app"
MAX_OTHERS = 1000
EVENT = "syscalls:sys_enter_getppid"
KEEP_DEBUG = "objcopy --only-keep-debug program program.debug"
LINK_DEBUG = "objcopy -S --add-gnu-debuglink=program.debug program"
DWZ = f"{KEEP_DEBUG}; cp program.debug twin.debug; dwz -m shared.debug program.debug twin.debug"


def wide(*values):
    return pytest.param(*values, marks=pytest.mark.wide)


@pytest.fixture(autouse=True)
def workshop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


def shell(command, stdin=""):
    return subprocess.run(["sh", "-ec", command], input=stdin, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def build(compiler, linking=""):
    shell(f"{compiler} -w -fPIE -fno-exceptions -c {SOURCES}/*.c {SOURCES}/*.cc\n"
          f"as {SOURCES}/by_hand.s -o by_hand.o\n"
          f"{compiler} -w {linking} main.o work.o app.o by_hand.o -o program")


def instructions():
    """Less the padding, which never runs; and of a static program's libraries, only some."""
    own, others = [], []
    for function in shell("objdump -d --no-show-raw-insn program").split("\n\n"):
        (own if re.match(rf"\w+ <({OWN_FUNCTIONS})", function) else others).extend(
            int(address, 16) for address, text in re.findall(r"^ *(\w+):\t(.*)", function, re.M)
            if not re.search(r"nop|int3|xchg +%ax,%ax|add +%al,\(%rax\)|bad", text))
    return sorted(own + random.Random(1).sample(others, min(len(others), MAX_OTHERS)))


def bare(names):
    """Spelt as kscope documents it."""
    return [re.sub(r"@.*", "", name) for name in shell("c++filt -p", "\n".join(names)).split("\n")]


class Program:
    """What the other tools say of ./program as it is now."""

    def __init__(self):
        self.addresses = instructions()
        listed = re.findall(r"^(\w+) \w (.*)", shell("nm program"), re.M)
        self.places = defaultdict(set)
        for (address, _), name in zip(listed, bare(name for _, name in listed)):
            self.places[name].add(int(address, 16))
        sections = {name: range(int(start, 16), int(start, 16) + int(size, 16))
                    for name, start, size in re.findall(r"\] (\S+) +PROGBITS +(\w+) \w+ (\w+)",
                                                        shell("readelf -SW program"))
                    if int(start, 16)}
        self.sections, self.plt = sections.values(), sections.get(".plt", [])
        Path("addresses").write_text(self.listing(0))
        self.symbols = [chain[0][0] for chain in self.by_llvm("--no-inlines")]
        self.chains = self.by_llvm("--inlines")

    def listing(self, shift):
        [main] = self.places["main"]
        return f"{main:x}\n" + "".join(f"{address + shift:x}\n" for address in self.addresses)

    def by_llvm(self, option):
        lines = shell(f"llvm-symbolizer {option} --no-demangle --output-style=JSON -e program",
                      "".join(f"{address:#x}\n" for address in self.addresses))
        chains = [json.loads(line)["Symbol"] for line in lines.splitlines()]
        names = iter(bare(frame["FunctionName"] for chain in chains for frame in chain))
        return [[(next(names), os.path.normpath(frame["FileName"]), frame["Line"])
                 for frame in chain] for chain in chains]

    def by_perf(self):
        """It names a return address itself, not the call before it."""
        shell(f"perf record -q --no-buildid --no-bpf-event -g -e {EVENT} -o perf.data "
              "./program", self.listing(-1))
        stacks = shell("perf script -i perf.data --no-inline --no-demangle -F ip,sym")
        names = []
        for stack in stacks.strip().split("\n\n"):
            user = [name for address, name in re.findall(r"^\s*(\w+) (.*)", stack, re.M)
                    if int(address, 16) < 1 << 63]
            names += user[1:]
        return bare(names)[:len(self.addresses)]

    def by_kscope(self, *options):
        """For each address, its frames with the inlined ones first."""
        with open("addresses") as addresses:
            self.result = kscope_json("trace", "-e", EVENT, "-g", "--no-kernel-callchain",
                                      "--user-callchain=fp", *options, "--", "./program",
                                      stdin=addresses)
        chains = []
        for event in self.result.objects("event"):
            own, chain = [], []
            for frame in event["stack"]:
                chain.append(frame)
                if not frame.get("inlined"):
                    own.append(chain)
                    chain = []
            chains += own[1:]
        assert len(chains) == len(self.addresses)
        return chains

    def same(self, ours, theirs):
        """Aliases and folded functions have several names, and a clone has its original's."""
        return ours.split(".")[0] == theirs.split(".")[0] or self.places[ours] & self.places[theirs]

    def check_symbols(self, expected, only=lambda name: True):
        named = 0
        for address, [frame], theirs in zip(self.addresses, self.by_kscope(), expected):
            ours = frame["symbol"]
            if not theirs or theirs == "[unknown]" or not only(theirs):
                continue
            named += 1
            # Both tools let a symbol without a size run on out of its section, as over the PLT.
            if ours != theirs and not any(address in section and place in section
                                          for section in self.sections
                                          for place in self.places[theirs]) and (
                    ours != "Unknown" or address in self.plt):
                continue
            # They also prefer a label inside a function to the function.
            assert self.same(ours, theirs) or (ours != "Unknown" and any(
                address - frame["offset"] < place <= address for place in self.places[theirs])), (
                f"{address:#x} is {theirs}, not {ours}")
        assert named > 100

    def check_sources(self):
        for address, ours, theirs in zip(self.addresses, self.by_kscope("--inline"), self.chains):
            # Which of two folded functions an address is in cannot be known.
            if not theirs[0][2] or self.is_folded(ours[-1]["symbol"]):
                continue
            assert [(os.path.normpath(frame.get("file", "")), frame.get("line"))
                    for frame in ours] == [place[1:] for place in theirs], hex(address)
            assert [frame["symbol"] for frame in ours[:-1]] == [
                place[0] for place in theirs[:-1]], hex(address)
        assert max(map(len, self.chains)) >= 3
        assert "/program:" not in self.result.stderr

    def is_folded(self, name):
        return "Box" in name and self.places["app::Box<int>::open"] == self.places[
            "app::Box<char>::open"]


LINKERS = ["bfd", "gold", "lld", "mold"]
SHRINK = "-ffunction-sections -Wl,--gc-sections"
BUILDS = [
    ("gcc -g -O2", "-fuse-ld=bfd"),
    (f"clang -g -O2 {SHRINK}", "-fuse-ld=lld -Wl,--icf=all"),
    *[wide(f"{compiler} -g {options}", f"-fuse-ld={linker} {linking}")
      for compiler in ["gcc", "clang"] for linker in LINKERS
      for options, linking in [("-O0", "-no-pie"),
                               (f"-O3 {SHRINK}", "" if linker == "bfd" else "-Wl,--icf=all")]],
    *[wide("gcc -g -O2", f"-fuse-ld={linker} -static") for linker in LINKERS],
    wide("gcc -g -Os -flto", ""),
    wide("gcc -g -O2 -fcf-protection -fno-plt", "-Wl,-z,now -fuse-ld=mold"),
    wide("clang -g -O2 -flto", "-fuse-ld=lld"),
    wide("clang -g -O2 -flto=thin", "-fuse-ld=lld"),
    wide("clang -g -O2 -fbasic-block-sections=all", "-fuse-ld=lld"),
    wide("clang -gline-tables-only -O2", ""),
    wide("musl-gcc -g -O2", ""),
    ("musl-gcc -g -O2", "-static"),
]


@pytest.mark.parametrize("compiler, linking", BUILDS)
def test_names_and_lines_agree_with_llvm_symbolizer(compiler, linking):
    build(compiler, linking)
    program = Program()
    program.check_symbols(program.symbols)
    program.check_sources()


@pytest.mark.parametrize("compiler, linking", [
    ("gcc -O2", ""), wide("musl-gcc -O2", "-static"),
    *[wide("clang -O2", f"-fuse-ld={linker} -no-pie") for linker in LINKERS]])
def test_names_agree_with_perf(compiler, linking):
    build(compiler, linking)
    program = Program()
    program.check_symbols(program.by_perf())


@pytest.mark.parametrize("compiler, afterwards", [
    ("gcc -gdwarf-5 -gsplit-dwarf", ""),
    ("clang -gdwarf-5 -gsplit-dwarf", "llvm-dwp -e program -o program.dwp; rm *.dwo"),
    ("gcc -gdwarf-4 -gsplit-dwarf", "dwp -e program; rm *.dwo"),
    ("gcc -g", "objcopy --compress-debug-sections=zstd program"),
    wide("gcc -gdwarf-4 -gsplit-dwarf", ""),
    wide("gcc -gdwarf-5 -gsplit-dwarf -ffunction-sections -gz", ""),
    wide("gcc -gdwarf-5 -gsplit-dwarf -fdebug-types-section", ""),
    wide("gcc -gdwarf-5 -gsplit-dwarf -gdwarf64", ""),
    wide("gcc -gdwarf-4 -gsplit-dwarf", f"dwp -e program; rm *.dwo; {KEEP_DEBUG}; {LINK_DEBUG}"),
    wide("clang -gdwarf-4 -gsplit-dwarf", ""),
    wide("clang -gdwarf-4 -gsplit-dwarf", "llvm-dwp -e program -o program.dwp; rm *.dwo"),
    wide("clang -gdwarf-4 -gsplit-dwarf -fsplit-dwarf-inlining", ""),
    wide("clang -gdwarf-5 -gsplit-dwarf -ffunction-sections", ""),
    wide("clang -gdwarf-5 -gsplit-dwarf=single", ""),
    wide("clang -gdwarf-5 -gsplit-dwarf",
         "for each in *.dwo; do objcopy --compress-debug-sections=zstd $each; done"),
    wide("gcc -gdwarf-2", ""),
    wide("gcc -gdwarf-4 -fdebug-types-section", ""),
    wide("gcc -g", "objcopy --compress-debug-sections=zlib program"),
    wide("gcc -g", "objcopy --compress-debug-sections=zlib-gnu program"),
    wide("gcc -g", "objcopy --remove-section=.debug_aranges program"),
    wide("gcc -g", f"{KEEP_DEBUG}; {LINK_DEBUG}"),
    wide("gcc -g -Wl,--build-id=none", f"{KEEP_DEBUG} --compress-debug-sections=zlib-gnu; "
         f"{LINK_DEBUG}; mkdir .debug; mv program.debug .debug"),
    wide("gcc -g", f"{KEEP_DEBUG} --compress-debug-sections=zstd; strip program"),
    wide("gcc -g", f"{KEEP_DEBUG}; objcopy -g --add-gnu-debuglink=program.debug program"),
    wide("gcc -g", f"{DWZ}; {LINK_DEBUG}"),
    wide("gcc -gdwarf-4", f"{DWZ}; objcopy --compress-debug-sections=zstd shared.debug; "
         f"{LINK_DEBUG}"),
    wide("gcc -g", f"{DWZ} --dwarf-5; {LINK_DEBUG}"),
])
def test_debug_information_in_every_form(compiler, afterwards):
    """llvm-symbolizer is asked before the change, since it does not read all of them."""
    build(f"{compiler} -O2")
    program = Program()
    if "split" in compiler:
        # Nor does it follow all split units. The same code, with its DWARF in one piece:
        shell("mkdir whole")
        os.chdir("whole")
        build(re.sub(r"\S*split\S*", "", compiler) + " -O2")
        whole = Program()
        os.chdir("..")
        assert whole.addresses == program.addresses
        program.chains = whole.chains
    shell(afterwards)
    program.check_symbols(program.symbols)
    program.check_sources()


@pytest.mark.parametrize("compiler, afterwards", [
    ("gcc -g", "objcopy -S --keep-section='.debug_*' program"),
    wide("gcc -g -gsplit-dwarf", "objcopy -S --keep-section='.debug_*' program"),
    wide("clang -g -Wl,--discard-all", ""),
])
def test_dwarf_names_what_no_symbol_table_does(compiler, afterwards):
    build("gcc -g -O2" if afterwards else "clang -g -O2")
    program = Program()
    build(f"{compiler} -O2")
    shell(afterwards)
    assert " cloned" not in shell("nm program 2>&1")
    program.check_symbols(program.symbols, re.compile(OWN_FUNCTIONS).match)


@pytest.mark.wide
def test_mini_debug_info():
    build("gcc -O2")
    program = Program()
    shell(f"{KEEP_DEBUG}; xz program.debug; objcopy -S "
          "--add-section .gnu_debugdata=program.debug.xz program")
    program.check_symbols(program.symbols)


@pytest.mark.wide
def test_a_debug_file_is_found_by_its_build_id(monkeypatch):
    build("gcc -g -O2", "-Wl,--build-id=0x0123456789abcdef")
    program = Program()
    shell(f"{KEEP_DEBUG}; strip program; mkdir -p server/buildid/0123456789abcdef; "
          "mv program.debug server/buildid/0123456789abcdef/debuginfo")
    monkeypatch.setenv("DEBUGINFOD_URLS", f"file://{Path.cwd()}/server")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", f"{Path.cwd()}/cache")
    program.check_symbols(program.symbols)
    program.check_sources()


def test_a_dwo_of_another_build_is_not_used_and_a_moved_one_is():
    build("gcc -g -O2 -gsplit-dwarf")
    program = Program()
    shell("mkdir moved; mv program addresses *.dwo moved; mkfifo main.dwo\n"
          f"gcc -g -O0 -gsplit-dwarf -c {SOURCES}/work.c")
    os.chdir("moved")
    assert {"leaf", "middle"} < {chain[0]["symbol"] for chain in program.by_kscope("--inline")}
    assert "/program:" not in program.result.stderr
    shutil.move("work.dwo", "gone")
    assert "leaf" not in {chain[0]["symbol"] for chain in program.by_kscope("--inline")}
    assert "/program: inlined functions are missing, since a .dwo" in program.result.stderr
