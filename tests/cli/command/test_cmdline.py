# SPDX-License-Identifier: GPL-2.0-only
"""Usage, mistakes on the command line, and what reaches the launched command."""

import os
import re
import shlex
import subprocess

import pexpect
import pytest
from harness import KSCOPE, ROOT, TIMEOUT, finish, kscope, running, started

RARE = "syscalls:sys_enter_swapoff"


def profilers():
    return re.findall(r"^  (\S+)  ", kscope("-h").clean().stdout, re.M)


def options_of(profiler):
    usage = kscope(profiler, "-h").clean().stdout
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", usage, re.M))


def test_usage_lists_the_profilers():
    assert {"trace", "top", "num-dist", "stat", "expr", "list", "help"} <= set(profilers())


def test_no_words_is_a_mistake_that_gets_the_usage():
    result = kscope()
    assert (result.status, result.stdout, result.stderr) == (2, "", kscope("--help").stdout)


@pytest.mark.parametrize("words", [["-V"], ["--version"], ["top", "-V"]])
def test_version_is_the_makefiles(words):
    version = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert kscope(*words).clean().stdout == f"kscope {version}\n"


def test_examples_in_the_usage_parse():
    for profiler in profilers():
        examples = re.findall(r"^  kscope (.*)", kscope(profiler, "-h").clean().stdout, re.M)
        assert examples, profiler
        for example in examples:
            assert kscope("-V", *shlex.split(example)).clean().stdout.startswith("kscope ")


def test_every_option_is_documented():
    def documented(page):
        return set(re.findall(r"--[\w-]+", (ROOT / "Documentation" / page).read_text()))

    common = options_of("top") & options_of("stat")
    assert {"--event", "--perins", "--help"} <= common
    assert common - documented("options.md") == set()


@pytest.mark.parametrize("line, culprit, advice", [
    ("tarce", "tarce", "did you mean trace?"),
    (f"trace -e {RARE} --oder", "--oder", "did you mean --order?"),
    (f"trace -e {RARE} --only-comm", "--only-comm", "it is an option of oncpu, top"),
    (f"trace -e {RARE} --sundial", "--sundial", "unknown option --sundial"),
    (f"trace -e {RARE} --engine bfp", "bfp", "did you mean bpf?"),
    (f"trace -e {RARE} -p ''", "''", "the list is empty"),
    (f"trace -e {RARE} -p 'é 12'", "'é 12'", "'é' is not a whole number"),
    ("why 3237", "3237", "for a process, write -p 3237;"),
    ("syscalls --perins 3237,3238", "3237,3238", "for a process, write -p 3237,3238;"),
    ("syscalls -p nginx", "nginx", "write -p $(pidof nginx)"),
    ("profile --irqs_disabled 0", "0", "attached, as in --irqs_disabled=0"),
    (f"top -k '\"日本\"' -e {RARE} -m many", "many", "not a whole number"),
])
def test_a_mistake_is_pointed_at_and_nothing_runs(tmp_path, line, culprit, advice):
    result = kscope(*shlex.split(line), "--", "touch", "ran", cwd=tmp_path,
                    env={**os.environ, "LC_ALL": "C.UTF-8"})
    message, shown, caret = result.stderr.splitlines()
    assert (result.status, result.stdout, os.listdir(tmp_path)) == (2, "", [])
    assert message.startswith("kscope: ") and advice in message
    columns = shown.replace("日本", "1234")
    assert columns[caret.index("^"):len(caret)] == culprit


def test_pids_may_come_as_pidof_gives_them():
    with started("sleep", 1000) as first, started("sleep", 1000) as second:
        for pids in [first.pid, second.pid], [f"{first.pid} {second.pid}"]:
            kscope("trace", "-e", RARE, "-p", *pids, "--duration", "1ms").clean()
        result = kscope("trace", "-e", RARE, "-p", first.pid, 2**31 - 1)
    assert f"process {2**31 - 1} does not exist" in result.stderr


def test_a_command_may_have_a_number_for_its_name(tmp_path):
    (tmp_path / "2048").symlink_to("/bin/true")
    kscope("trace", "-e", RARE, "--", 2048, env={**os.environ, "PATH": str(tmp_path)}).clean()


def test_the_usage_gives_the_unit_of_every_time():
    units = {}
    for profiler in profilers():
        usage = re.sub(r"\n {30}", " ", kscope(profiler, "-h").stdout)
        for option, text in re.findall(r"^  (?:-\w, |    )(--\S+) (?:TIME|MS) (.*)", usage, re.M):
            (units[option],) = re.findall(r"a bare number is (\w+)", text)
    assert [units[option] for option in ("--than", "--interval", "--last", "--duration")] == \
        ["nanoseconds", "milliseconds", "seconds", "seconds"]


def on_terminal(*words, cwd=None):
    return pexpect.run(shlex.join([KSCOPE, *words, "--", "true"]), cwd=cwd, encoding="utf-8",
                       timeout=TIMEOUT)


@pytest.mark.parametrize("options, advice", [
    ("-o page.html", "did you mean --export page.html?"),
    ("-o rows.json", "did you mean --format json, or --export rows.json?"),
    ("-o perf.data", "give --export"),
    ("-o rows.json --format json", None),
    ("-o log.txt", None),
])
def test_text_under_the_name_of_a_profile_draws_a_hint(tmp_path, options, advice):
    screen = on_terminal("trace", "-e", "sched:sched_process_exec", *options.split(), cwd=tmp_path)
    assert advice in screen if advice else screen == ""
    (written,) = tmp_path.iterdir()
    assert "sched_process_exec" in written.read_text() and "--export" not in written.read_text()


@pytest.mark.parametrize("line, said", [
    ("task-state -D --filter no-such-task", "nothing was counted"),
    (f"trace -e {RARE}", "nothing to report, after 0 events"),
    ("trace -e sched:sched_process_exec", None),
    ("syscalls --only-than 1h", "nothing to report, after"),
])
def test_a_run_without_results_says_so_on_a_terminal(line, said):
    screen = on_terminal(*line.split())
    assert f"kscope: {said}" in screen if said else screen and "nothing" not in screen


def test_a_directory_that_exists_is_not_asked_for():
    result = kscope("record", "--export", "/proc/x.html", "--", "true")
    assert result.status == 1 and "its directory takes no new files" in result.stderr


def test_a_message_carries_no_control_characters():
    stderr = kscope("\x1b[2J\x9b\r").stderr
    assert "'\\x1b[2J\\xc2\\x9b\\r'" in stderr
    assert stderr.replace("\n", "").isprintable()


@pytest.mark.parametrize("words", ["-l -h --color", "a -q b --duration 100 -o x", "a -- -q -V"])
def test_every_word_after_the_commands_name_is_the_commands(words):
    assert kscope("trace", "-e", RARE, "echo", *words.split()).clean().stdout == words + "\n"


def test_a_repeated_p_watches_both_processes():
    with started("cat", stdin=subprocess.PIPE) as a, started("cat", stdin=subprocess.PIPE) as b, \
            running("trace", "-e", "sched:sched_process_exit", "--format", "json",
                    "-p", a.pid, "-p", b.pid) as tracer:
        finish(a), finish(b)
        assert {event["pid"] for event in finish(tracer).objects("event")} == {a.pid, b.pid}


def test_after_dashes_the_command_gets_everything():
    assert kscope("trace", "-e", RARE, "--", "echo", "-q", "-V").clean().stdout == "-q -V\n"


def test_an_expression_may_start_with_a_minus_after_dashes():
    result = kscope("expr", "-e", "sched:sched_process_exec", "--", "-1*-42", "--", "true").clean()
    assert "result: 0x2a" in result.stdout


@pytest.mark.parametrize("word", ["-h", "-V", "list", "help"])
def test_a_failed_write_is_status_1_and_a_closed_pipe_is_quiet(word):
    with open("/dev/full", "w") as full:
        result = kscope(word, stdout=full)
    assert result.status == 1 and "No space left on device" in result.stderr

    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        kscope(word, stdout=closed).clean()


def test_writing_to_a_closed_stdout_fails():
    with started("sh", "-c", 'exec "$0" list >&-', KSCOPE) as process:
        result = finish(process)
    assert result.status == 1 and "Bad file descriptor" in result.stderr


def test_closed_descriptors_are_not_reused():
    script = 'exec "$0" trace -e "$1" -- sh -c "readlink /proc/\\$PPID/fd/[02]" <&- 2>&-'
    output = subprocess.check_output(["sh", "-c", script, KSCOPE, RARE], text=True)
    assert output.split() == ["/dev/null"] * 2
