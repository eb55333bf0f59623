# SPDX-License-Identifier: GPL-2.0-only
"""No run loses or spoils a file, and no other user can choose which file it writes."""

import gzip
import os
import shutil
import signal
import sqlite3
import stat
from pathlib import Path

import pytest
from harness import finish, kscope, running, wait_until

OTHER = 61998
EXEC = "sched:sched_process_exec"
REFUSAL = "another user may have put there"
# A file's name, and a run that writes it.
WRITERS = [
    ("log", ["trace", "-e", EXEC, "-o", "log"]),
    ("profile.json.gz", ["record"]),
    ("a.pftrace", ["trace", "-e", EXEC, "--export", "a.pftrace"]),
    ("a.svg", ["trace", "-e", EXEC, "-g", "--flame-graph", "a"]),
    ("a-sched_process_exec.lat", ["num-dist", "-e", f"{EXEC}//num=pid/", "--heatmap", "a"]),
    ("stream", ["trace", "-e", f"{EXEC}//push=stream/"]),
    ("a.db", ["sql", "-e", EXEC, "--output2", "a.db"]),
    ("a.db-journal", ["sql", "-e", EXEC, "--output2", "a.db"]),
]


@pytest.fixture(autouse=True)
def in_shared_directory(tmp_path, monkeypatch):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    monkeypatch.chdir(tmp_path / "shared")
    monkeypatch.delenv("SUDO_UID", raising=False)


@pytest.fixture
def victim(tmp_path):
    """Empty, so that no check of its contents can be what protects it."""
    (tmp_path / "victim").touch()
    return tmp_path / "victim"


def plant_link(name, target):
    os.symlink(target, name)
    os.lchown(name, OTHER, OTHER)


def plant_file(name, _):
    Path(name).touch()
    os.chown(name, OTHER, OTHER)


def plant_fifo(name, _):
    os.mkfifo(name)
    os.chown(name, OTHER, OTHER)


def plant_hard_link(name, target):
    os.link(target, name)


@pytest.mark.parametrize("plant", [plant_link, plant_file, plant_fifo, plant_hard_link])
@pytest.mark.parametrize("name, words", WRITERS, ids=[name for name, _ in WRITERS])
def test_what_another_user_planted_is_refused(victim, plant, name, words):
    plant(name, victim)
    result = kscope(*words, "--", "touch", "ran")
    assert result.status == 1 and name in result.stderr and REFUSAL in result.stderr
    assert (os.stat(name).st_size, victim.stat().st_size, os.listdir()) == (0, 0, [name])


@pytest.mark.parametrize("name, words", WRITERS[:-1], ids=[name for name, _ in WRITERS[:-1]])
def test_ones_own_link_is_followed(victim, name, words):
    os.symlink(victim, name)
    assert kscope(*words, "--", "true").status == 0
    assert os.path.islink(name) and victim.stat().st_size


def test_every_part_of_a_path_is_checked(tmp_path):
    os.mkdir("theirs")
    os.chown("theirs", OTHER, OTHER)
    plant_link("directory", tmp_path)
    plant_link("theirs/dangling", tmp_path / "new")
    os.symlink("directory", "mine")
    for path in "directory/new", "mine/new", "theirs/dangling":
        assert REFUSAL in kscope("trace", "-e", EXEC, "-o", path, "--", "true").stderr
    assert os.listdir(tmp_path) == ["shared"]


def test_a_users_link_to_their_own_directory_is_followed():
    for directory in "home", "home/data":
        os.mkdir(directory)
        os.chown(directory, OTHER, OTHER)
    plant_link("home/work", "data")
    kscope("trace", "-e", EXEC, "-o", "home/work/log", "--", "true").clean()
    assert EXEC in Path("home/data/log").read_text()


def test_a_planted_stream_is_not_replayed():
    kscope("trace", "-e", f"{EXEC}//push=stream/", "--", "true").clean()
    os.chown("stream", OTHER, OTHER)
    assert REFUSAL in kscope("trace", "-e", f"{EXEC}//pull=stream/", "--pull-only").stderr


def test_a_link_that_is_planted_after_rotation_is_not_followed(victim):
    with running("trace", "-e", "syscalls:sys_enter_swapoff", "-o", "log") as tool:
        os.rename("log", "log.1")
        plant_link("log", victim)
        tool.send_signal(signal.SIGUSR1)
        wait_until(lambda: REFUSAL in Path("log.1").read_text())
        tool.terminate()
        assert finish(tool).status == 0
    assert victim.read_text() == ""


def test_a_journal_that_is_planted_during_the_run_is_not_written(victim):
    result = kscope("sql", "-e", EXEC, "--output2", "a.db", "-i", 0, "--",
                    "ln", victim, "a.db-journal")
    assert (result.status, victim.read_bytes()) == (1, b"")


@pytest.mark.parametrize("planted", ["script.py", "colorsys.py", "colorsys/__init__.py"])
def test_python_runs_no_code_that_another_user_planted(planted):
    Path("script.py").write_text("import colorsys\ndef __sample__(event): pass\n")
    Path(planted).parent.mkdir(exist_ok=True)
    Path(planted).write_text("open('ran', 'w')\n")
    for path in {planted, planted.split("/")[0]}:
        os.chown(path, OTHER, OTHER)
    result = kscope("python", "-e", EXEC, "script.py", "--", "true")
    assert result.status and REFUSAL in result.stderr and not os.path.exists("ran")


def test_python_takes_hard_links_from_the_sudo_users_own_group_directory(tmp_path):
    """As a package manager leaves them under a umask of 002."""
    own = tmp_path / "own"
    own.mkdir()
    own.chmod(0o775)
    (own / "cached").write_text("def __sample__(event): print('ran')\n")
    os.link(own / "cached", own / "script.py")
    for path in own, own / "cached":
        os.chown(path, OTHER, OTHER)
    assert kscope("python", "-e", EXEC, own / "script.py", "--", "true",
                  env={**os.environ, "SUDO_UID": str(OTHER)}).clean().stdout == "ran\n"


def test_dev_stdout_is_still_stdout():
    assert EXEC in kscope("trace", "-e", EXEC, "-o", "/dev/stdout", "--", "true").clean().stdout


@pytest.mark.parametrize("name, words", [WRITERS[0], WRITERS[5], WRITERS[6]])
def test_raw_results_are_private_to_whoever_ran_sudo(name, words):
    for _ in range(2):
        kscope(*words, "--", "true", env={**os.environ, "SUDO_UID": str(OTHER)}, umask=0).clean()
        assert (os.stat(name).st_uid, stat.S_IMODE(os.stat(name).st_mode)) == (OTHER, 0o600)


@pytest.mark.parametrize("profiler, name", [("record", "profile.json.gz"),
                                            ("timeline", "timeline.pftrace")])
def test_the_previous_default_profile_is_kept(profiler, name):
    Path(name).write_text("an hour's work")
    assert kscope(profiler, "--", "true").status == 0
    assert Path(f"{name}.old").read_text() == "an hour's work"
    assert Path(name).read_bytes() != b"an hour's work"


def test_o_appends_to_nothing_but_a_log():
    names = ["a.svg", "a.html", "a.folded", "a.json", "a.json.gz", "a.pb.gz", "a.pftrace"]
    kscope("trace", "-e", f"{EXEC}//push=stream/,sched:sched_process_exit", "-g",
           *(f"--export={name}" for name in names), "--", "true")
    with sqlite3.connect("a.db") as database:
        database.execute("CREATE TABLE t(a)")
    shutil.copy("/bin/true", "program")
    Path("script").write_text("#!/bin/sh\n")
    Path("log.gz").write_bytes(gzip.compress(b"text"))
    for name in *names, "stream", "a.db", "program", "script", "log.gz":
        before = Path(name).read_bytes()
        result = kscope("trace", "-e", EXEC, "-o", name, "--", "true")
        assert result.status == 2 and "would spoil" in result.stderr, name
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("form", ["text", "json"])
def test_o_appends_to_its_own_output(form):
    for _ in range(2):
        kscope("trace", "-e", EXEC, "--format", form, "-o", "out.json", "--", "true").clean()
    assert Path("out.json").read_text().count(EXEC) == 2


@pytest.mark.parametrize("name, words", [WRITERS[1], *WRITERS[4:7]])
def test_o_shares_its_file_with_no_other_result(name, words):
    result = kscope(*words, "-o", name, "--", "touch", "ran")
    assert result.status == 2 and name in result.stderr and not os.path.exists("ran")
