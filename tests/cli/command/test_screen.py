# SPDX-License-Identifier: GPL-2.0-only
"""What top and stat show in a real terminal, which tmux provides."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pexpect
import pytest

from harness import KSCOPE, TIMEOUT, started, wait_until
from seeks import FD, SEEK

PROMPT = "ready>"

# Seeks to offsets 1 to 30, each as often as its value, under a name that would clear the screen.
WORKLOAD = f"""
import contextlib, os, time
with open("/proc/self/comm", "w") as comm:
    comm.write("x\\033[2J\\ny")
print(flush=True)
while True:
    for offset in range(1, 31):
        for _ in range(offset):
            with contextlib.suppress(OSError):
                os.lseek({FD}, offset, os.SEEK_SET)
    time.sleep(0.02)
"""


class Terminal:
    """An interactive shell in a tmux server of its own."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        return subprocess.run(["tmux", "-S", self.socket, "-f", "/dev/null", *map(str, words)],
                              check=True, capture_output=True, encoding="utf-8",
                              timeout=TIMEOUT).stdout

    def type(self, *words):
        self.tmux("send-keys", "-l", shlex.join(map(str, words)) + "\n")

    def show(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def lines(self, *options):
        return self.tmux("capture-pane", "-p", *options).rstrip("\n").split("\n")

    def wait_for(self, condition):
        return wait_until(lambda: condition(lines := self.lines()) and lines, "the screen")

    def signal_command(self, number):
        shell = self.show("#{pane_pid}")
        for child in Path(f"/proc/{shell}/task/{shell}/children").read_text().split():
            # kscope ends by itself once its target has gone.
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), number)


@pytest.fixture(name="terminal")
def terminal_fixture(tmp_path):
    terminal = Terminal(tmp_path / "tmux")
    terminal.tmux("new-session", "-d", "-x", 80, "-y", 12,
                  f"exec env -u NO_COLOR PS1='{PROMPT} ' HISTFILE= bash --norc")
    try:
        terminal.wait_for(lambda lines: lines == [PROMPT])
        yield terminal
    finally:
        terminal.signal_command(signal.SIGKILL)
        terminal.tmux("kill-server")


@pytest.fixture(name="top")
def top_fixture():
    with started(sys.executable, "-ISc", WORKLOAD) as workload:
        workload.stdout.readline()
        yield [KSCOPE, "top", "-p", workload.pid, "-i", 200, "-e", SEEK]


def is_cut_to(nr_rows):
    return lambda lines: f"({nr_rows} of 30 rows)" in lines[0] and len(lines) == nr_rows + 2


def test_each_report_replaces_the_last_and_fits_the_height(terminal, top):
    terminal.type("echo", "earlier output")
    terminal.type(*top, "-k", "offset")
    first = terminal.wait_for(is_cut_to(9))
    assert first[1].split() == ["OFFSET", "SYS_ENTER_LSEEK"]

    history = terminal.show("#{history_size}")
    terminal.wait_for(lambda lines: is_cut_to(9)(lines) and lines[0] != first[0])
    assert terminal.show("#{history_size}") == history
    assert "earlier output" in terminal.lines("-S", "-")


def test_something_shows_before_the_first_report(terminal, top):
    terminal.type(*top, "-i", "1h")
    terminal.wait_for(lambda lines: lines[-1].startswith("top is counting"))


def test_short_command_keeps_its_own_output(terminal):
    terminal.type(KSCOPE, "top", "-i", "1h", "-e", "syscalls:sys_enter_write", "echo", "its own")
    lines = terminal.wait_for(lambda lines: len(lines) > 3 and lines[-1] == PROMPT)
    assert "its own" in lines and lines[-2].split()[1:] == ["1", "echo"]


@pytest.mark.alone
def test_resize_redraws_without_a_new_report(terminal, top):
    terminal.type(*top, "-k", "offset", "-i", 1500)
    before = terminal.wait_for(is_cut_to(9))
    terminal.tmux("resize-window", "-x", 70, "-y", 20)
    after = terminal.wait_for(is_cut_to(17))
    assert after[0].split()[:2] == before[0].split()[:2]
    terminal.tmux("resize-window", "-x", 70, "-y", 6)
    terminal.wait_for(is_cut_to(3))


def test_ctrl_c_leaves_the_table_above_the_prompt(terminal, top):
    terminal.type(*top, "-k", "offset")
    terminal.wait_for(is_cut_to(9))
    terminal.tmux("send-keys", "C-c")
    lines = terminal.wait_for(lambda lines: lines[-1] == PROMPT)
    assert "sample" in lines[0] and len(lines) == 12
    assert not any("^C" in line for line in lines)


def test_sigkill_leaves_no_terminal_state(terminal, top):
    modes = "#{alternate_on} #{cursor_flag} #{wrap_flag} #{scroll_region_lower}"
    before = terminal.show(modes)
    terminal.type(*top, "-k", "offset")
    terminal.wait_for(is_cut_to(9))
    terminal.signal_command(signal.SIGKILL)
    terminal.wait_for(lambda lines: lines[-1] == PROMPT)
    assert terminal.show(modes) == before
    assert terminal.lines("-e")[-1].rstrip() == PROMPT


def test_q_quits_and_leaves_the_table_above_the_prompt(terminal, top):
    terminal.type(*top, "-k", "offset")
    terminal.wait_for(is_cut_to(9))
    terminal.tmux("send-keys", "x", "q")
    lines = terminal.wait_for(lambda lines: lines[-1] == PROMPT)
    assert "sample" in lines[0] and not any("xq" in line for line in lines)
    terminal.tmux("send-keys", "-l", "echo status $?\n")
    terminal.wait_for(lambda lines: "status 0" in lines)


@pytest.fixture(name="dash")
def dash_fixture():
    """Unlike bash, this shell leaves the terminal's modes as a job left them."""
    shell = pexpect.spawn("dash", ["-i"], env={**os.environ, "PS1": PROMPT, "TERM": "xterm",
                                               "NO_COLOR": ""}, encoding="utf-8", timeout=TIMEOUT)
    with shell:
        shell.expect(PROMPT)
        shell.sendline("ulimit -c 0")
        shell.expect(PROMPT)
        yield shell


def modes_of(shell):
    return termios.tcgetattr(shell.child_fd)


def start_in(shell, words, suffix=""):
    shell.sendline(shlex.join(map(str, words)) + suffix)
    shell.expect("is counting")


@pytest.mark.parametrize("ending", ["q", "\x03", "\x1c", signal.SIGTERM, signal.SIGSEGV,
                                    signal.SIGALRM])
def test_every_way_out_restores_the_terminal(ending, dash, top):
    before = modes_of(dash)
    start_in(dash, top)
    assert modes_of(dash) != before
    if isinstance(ending, str):
        dash.send(ending)
    else:
        os.kill(os.tcgetpgrp(dash.child_fd), ending)
    dash.expect(PROMPT)
    assert modes_of(dash) == before


def test_ctrl_z_restores_the_terminal_and_a_background_job_leaves_it_alone(dash, top):
    before = modes_of(dash)
    start_in(dash, top)
    dash.sendcontrol("z")
    dash.expect("Stopped")
    assert modes_of(dash) == before

    dash.sendline("bg")
    dash.expect("SYS_ENTER_LSEEK")
    dash.sendline("echo q$((6 * 7))")
    dash.expect("q42")
    dash.expect("SYS_ENTER_LSEEK")
    assert modes_of(dash) == before

    dash.sendline("fg; echo status $?")
    wait_until(lambda: modes_of(dash) != before)
    dash.send("q")
    dash.expect("status 0")
    assert modes_of(dash) == before


def test_a_job_that_starts_in_the_background_takes_q_after_fg(terminal, top):
    """bash's fg sends no signal to a job that is running."""
    terminal.tmux("send-keys", "-l", shlex.join(map(str, top)) + " &\n")
    terminal.wait_for(lambda lines: "sample" in lines[0])
    terminal.tmux("send-keys", "-l", "fg; echo status $?\n")
    with open(terminal.show("#{pane_tty}"), "rb", buffering=0,
              opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)) as tty:
        wait_until(lambda: termios.tcgetattr(tty)[6][termios.VEOL] == b"q")
    terminal.tmux("send-keys", "q")
    terminal.wait_for(lambda lines: "status 0" in lines)


@pytest.mark.parametrize("words, answer", [(["--markers"], r"\.\d{6} quiet"),
                                           (["--", "sed", "s/^/read /"], "read quiet")])
def test_markers_and_a_command_keep_their_input(words, answer, dash):
    before = modes_of(dash)
    start_in(dash, [KSCOPE, "top", "-i", "1h", "-e", SEEK,
                    *(["-p", dash.pid] if "--markers" in words else []), *words])
    dash.sendline("quiet")
    dash.expect(answer)
    assert modes_of(dash) == before
    dash.sendintr()
    dash.expect(PROMPT)


def test_hostile_thread_name_stays_text(terminal, top):
    terminal.type(*top)
    lines = terminal.wait_for(lambda lines: len(lines) == 3 and "COMM" in lines[1])
    assert lines[2].split()[-1] == r"x\x1b[2J\ny"


def test_no_color_appends_plain_reports(terminal, top):
    terminal.type("env", "NO_COLOR=1", *top)
    terminal.wait_for(lambda lines: sum("SYS_ENTER_LSEEK" in line for line in lines) >= 2)
    assert not any("\033" in line for line in terminal.lines("-e"))


def test_stat_puts_events_side_by_side(terminal):
    terminal.type(KSCOPE, "stat", "-i", 0, "-e",
                  "syscalls:sys_enter_reboot,syscalls:sys_enter_exit_group", "--", "true")
    lines = terminal.wait_for(lambda lines: len(lines) > 3 and lines[-1] == PROMPT)
    assert lines[-3:-1] == ["sys_enter_reboot | sys_enter_exit_group",
                            "               0 |                    1"]
