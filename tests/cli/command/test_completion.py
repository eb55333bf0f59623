# SPDX-License-Identifier: GPL-2.0-only
"""Tab, typed into an interactive bash."""

import os
import re
from pathlib import Path

import pexpect
import pytest
from harness import KNOWN, KSCOPE, ROOT, kscope

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
SWITCH = "sched:sched_switch"
# Ctrl-T prints the line that is being edited, and empties it.
SETUP = r"""
PS1='$ '
show() { printf '\n<%s>%s<%s>\n' line "$READLINE_LINE" end; READLINE_LINE=; }
bind -x '"\C-t": show'
bind 'set page-completions off'
bind 'set completion-query-items 0'
bind 'set bell-style none'
"""


class Shell:
    def __init__(self, home, *scripts):
        self.home = home
        (home / "bin").mkdir()
        (home / "bin" / "kscope").symlink_to(KSCOPE)
        (home / "bin" / "workload-on-path").symlink_to(KNOWN)
        (home / "some-file.txt").touch()
        (home / ".rc").write_text(SETUP + "".join(f". '{script}'\n" for script in scripts))
        self.bash = pexpect.spawn(
            "bash", ["--noprofile", "--rcfile", str(home / ".rc"), "-i"], cwd=home,
            encoding="utf-8", dimensions=(50, 200),
            env={"HOME": str(home), "PATH": f"{home}/bin:/usr/bin:/bin", "TERM": "dumb",
                 "INPUTRC": "/dev/null", "LC_ALL": "C.UTF-8"})
        self.bash.delaybeforesend = None
        self.bash.expect_exact("$ ")

    def type(self, keys):
        """The line after these keys. What was printed meanwhile is left in `screen`."""
        self.bash.send(keys + "\x14")
        self.bash.expect(r"<line>(.*)<end>.*\$ ")
        self.screen = self.bash.before
        return self.bash.match[1]


def open_shell(factory, *scripts):
    shell = Shell(factory.mktemp("home"), *scripts, ROOT / "completion" / "kscope")
    yield shell
    shell.bash.close(force=True)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    yield from open_shell(tmp_path_factory)


@pytest.fixture(scope="module")
def full_shell(tmp_path_factory):
    if not BASH_COMPLETION.exists():
        pytest.skip("completing after sudo is the work of the bash-completion package")
    yield from open_shell(tmp_path_factory, BASH_COMPLETION)


@pytest.mark.parametrize("typed, added", [
    ("kscope tra", "ce "),
    ("kscope help nu", "m-dist "),
    ("kscope usdt l", "ist "),
    ("kscope usdt d", "el "),
    ("kscope usdt list a", ""),
    ("kscope top --only", "-comm "),
    ("kscope trace --only", ""),
    ("kscope top --bad -i soon --dur", "ation "),
    ("kscope top --format j", "son "),
    ("kscope top --engine=b", "pf "),
    ("kscope top --form=t", "ext "),
    ("kscope top -e sched:sched_swi", "tch"),
    ("kscope top -vesched:sched_swi", "tch"),
    ("kscope top --event=sched:sched_swi", "tch"),
    ("kscope -e raw_sysc", "alls:sys_e"),
    (f"kscope top -e {SWITCH},irq:softirq_en", "try"),
    (f"kscope top -e {SWITCH}//key=1/,irq:softirq_en", "try"),
    ("kscope top -e 'sched:sched_swi", "tch"),
    ('kscope top -e "sched:sched_swi', "tch"),
    (f"kscope top -e {SWITCH}/prev_s", "tate"),
    (f"kscope top -e {SWITCH}/prev_pid\\>1\\&\\&next_c", "omm"),
    (f"kscope top -e '{SWITCH}/prev_pid > 1 && (next_c", "omm"),
    (f"kscope top -e '{SWITCH}/prev_comm==\"a,é/\" && next_c", "omm"),
    (f"kscope top -e '{SWITCH}/prev_comm==\"next_c", ""),
    (f'kscope top -e "{SWITCH}/prev_pid==$PID && prev_comm!=\\"a\\" && next_c', "omm"),
    (f"kscope top -e '{SWITCH}/prev_pid>1/'top-b", "y="),
    (f"kscope top -e '{SWITCH},sched:sched_wakeup/tar", "get_cpu"),
    (f"kscope top -e {SWITCH}//ke", "y="),
    (f"kscope top -e {SWITCH}//key=next_c", "omm"),
    (f"kscope top -e '{SWITCH}//alias=a/top-by=\"prev_prio/next_pr", "io"),
    (f"kscope top -e {SWITCH}//alias=next_c", ""),
    (f"kscope top -e {SWITCH}//untr", "aced/"),
    (f"kscope trace -e 'uretprobe:main@\"{KNOWN}\"/retv", "al"),
    (f"kscope top -e {SWITCH} -k next_c", "omm"),
    (f"kscope expr -e {SWITCH} '1+next_pr", "io"),
    ("kscope top -o some-f", "ile.txt "),
    (f"kscope top -e {SWITCH} workload-o", "n-path "),
    (f"kscope top -e {SWITCH} -- workload-o", "n-path "),
    (f"kscope top -e {SWITCH} -- ./bi", "n/"),
    (f"kscope top -e {SWITCH} -- cat some-f", "ile.txt "),
    (f"kscope top -e {SWITCH} -- cat --dur", ""),
    (f"kscope top -e {SWITCH} cat --dur", ""),
    (f"kscope top -e {SWITCH} cat --format j", ""),
    ("./bin/kscope tra", "ce "),
    ("~/bin/kscope tra", "ce "),
    ("true; LANG=C kscope tra", "ce "),
])
def test_tab_adds(shell, typed, added):
    assert shell.type(typed + "\t") == typed + added


def test_part_of_a_name_finds_the_event(shell):
    assert shell.type("kscope top -e sched_switc\t") == f"kscope top -e {SWITCH}"
    assert shell.type("kscope top -e wakeup\t") == "kscope top -e wakeup"


def test_only_the_line_before_the_cursor_counts(shell):
    assert shell.type("kscope top -e sched:sched_swi -i 5" + "\x02" * 5 + "\t") == (
        f"kscope top -e {SWITCH} -i 5")


def test_a_second_tab_lists_options_with_their_values(shell):
    shell.type("kscope top -\t\t\t")
    assert "--interval MS" in shell.screen and "--format text|json" in shell.screen


def test_a_second_tab_lists_the_fields_of_the_format_file(shell):
    format_text = Path("/sys/kernel/tracing/events/sched/sched_switch/format").read_text()
    shell.type(f"kscope top -e '{SWITCH}/\t\t")
    fields = set(re.findall(r"field:.* (\w+)\S*;\s+offset", format_text))
    assert "next_pid" in fields and fields <= set(shell.screen.split())


@pytest.mark.parametrize("typed", [
    "kscope top -e $(touch x) --dur",
    "kscope top -e \"$(touch x)\" -k `touch x` --dur",
    "kscope top -e \"$(touch x)",
    f"kscope top -e '{SWITCH}//exec=system(\"touch x\")/key=next_c",
    f"kscope top -e {SWITCH} -o x -- touch x ",
    "kscope top -o \"$(touch x)\"/",
    "kscope top -o a[$(touch\\ x)]",
])
def test_nothing_that_is_typed_runs(shell, typed):
    assert shell.type(typed + "\t\t").startswith(typed)
    assert not (shell.home / "x").exists()


def test_a_run_after_a_completion_is_an_ordinary_one(shell):
    shell.type("kscope --vers\t\n")
    assert kscope("-V").stdout.strip() in shell.screen
    shell.type("env | grep -c ^COMP_\n")
    assert "0" in shell.screen.split()


@pytest.mark.parametrize("typed, added", [
    ("sudo kscope tra", "ce "),
    ("sudo ./bin/kscope top -e sched:sched_swi", "tch"),
    (f"sudo -E kscope top -e '{SWITCH}/prev_pid > 1 && next_c", "omm"),
    ("sudo kscope top -o some-f", "ile.txt "),
])
def test_after_sudo(full_shell, typed, added):
    assert full_shell.type(typed + "\t") == typed + added


def test_answers_are_quoted_and_cut_as_asked():
    def answers(skip):
        environment = {**os.environ, "COMP_TYPE": "9", "COMP_SKIPLEN": str(skip)}
        result = kscope("top", "-e", f"{SWITCH}/1<next_p", env=environment)
        return result.clean().stdout.splitlines()

    assert answers(0) == [f"'{SWITCH}/1<next_pid'", f"'{SWITCH}/1<next_prio'"]
    assert answers(len(f"{SWITCH}/1<")) == ["next_pid", "next_prio"]
