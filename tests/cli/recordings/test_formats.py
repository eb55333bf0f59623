# SPDX-License-Identifier: GPL-2.0-only
"""The formats of a file are not trusted, and may be those of another architecture."""

import pytest

from recorded import MS, Recording, fact, replay

WORK = "app:work"
FIELDS = "int size; int zero; char word[8]; void * place"
KERNEL_TEXT = 0xffffffff81000000


def line(printed):
    run = Recording().event(WORK, FIELDS, printed)
    run.hit(MS, WORK, 10, size=-7, word="12345678", place=KERNEL_TEXT + 0x100)
    return run.run("trace").stdout.split("app:work: ")[1].strip()


@pytest.mark.parametrize("printed", [
    '"%d %n", REC->size, REC->size', '"%ls", REC->word', '"%999999999d", REC->size', '"%s %s"',
    '"%s", __get_str(size)', '"%d", REC->absent', '"%s", __print_hex(1, 2)',
    '"%d", ' + "(" * 20000 + "1" + ")" * 20000, '"%d", ' + "1 + " * 20000 + "1",
    '"%s", __print_symbolic(REC->size, { 1 / 0, "x" })', '"%d", 1 ? 2 : REC->word[1]',
    '"%s", __print_hex(REC->word, REC->size)', '"%pI4 %d", REC->word, 1 / REC->zero', '"%d',
    '"%d", 4 / 2 * 0', '"%d", REC->word[REC->word[0]]', '"%d", sizeof(int)',
], ids=lambda text: text[:40])
def test_a_print_format_that_could_do_harm_gives_way_to_the_fields(printed):
    assert line(printed) == "size=-7 zero=0 word=12345678 place=0xffffffff81000100"


def test_a_safe_print_format_is_followed():
    assert line('"%s %s|%-4d|", __print_hex(REC->word, 2), REC->word, REC->size') == \
        "31 32 12345678|-7  |"


def test_symbols_are_the_files_and_never_this_kernels():
    assert line('"%pS", REC->place') == "0xffffffff81000100"
    run = Recording().event(WORK, FIELDS, '"%pS", REC->place')
    run.head.append(fact("kernel-symbol", KERNEL_TEXT + 8,
                         KERNEL_TEXT.to_bytes(8, "little") + b"theirs\0", lasting=True))
    run.hit(MS, WORK, 10, place=KERNEL_TEXT + 8)
    assert run.run("trace").clean().stdout.endswith("app:work: theirs+0x8\n")


@pytest.mark.parametrize("old, new, reason", [
    (b"int size;\toffset:8;\tsize:4;", b"int size;\toffset:8;\tsize:-;", "not a valid field"),
    (b"int size;", b"i\"t size;", "has a type that cannot be read"),
    (b"common_type", b"common_typo", "does not start with common_type"),
    (b"offset:24;", b"offset:99;", "does not fit its format"),
    (b"unsigned int size", b"__data_loc x size", "does not fit its format"),
])
def test_fields_that_are_not_valid_are_refused(old, new, reason):
    run = Recording().event(WORK, "unsigned " + FIELDS)
    run.hit(MS, WORK, 10, size=0x00400018)
    result = replay(run.data().replace(old, new), "trace")
    assert (result.status, result.stdout) == (1, "") and reason in result.stderr


@pytest.mark.parametrize("machine, number, name", [
    ("aarch64", 173, "getppid"), ("riscv64", 63, "read"), ("ppc64le", 3, "Unknown")])
def test_system_calls_have_the_names_of_the_files_architecture(machine, number, name):
    run = Recording(machine=machine)
    run.hit(MS, "raw_syscalls:sys_enter", 10, id=number)
    (row,) = run.json("top", "-k", "syscall_name(id)").objects("row")
    assert list(row["key"].values()) == [name]


def test_help_shows_the_files_format():
    assert "field:int zero;" in Recording().event(WORK, FIELDS).run("help", "-e", WORK).stdout


def test_a_long_of_a_32_bit_machine_keeps_its_sign():
    run = Recording(machine="armv7l").event(WORK, "int size", '"%ld", REC->size')
    run.hit(MS, WORK, 10, size=-7)
    assert replay(run.data(), "trace").clean().stdout.endswith("app:work: -7\n")
