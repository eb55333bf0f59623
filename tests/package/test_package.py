# SPDX-License-Identifier: GPL-2.0-only
"""The Debian package is sound, and what it installs works away from the checkout."""

import os
import re
import stat
import subprocess

import pytest

from harness import ENGINES, GETPPID, KNOWN, ROOT, finish, kscope, started

BUILT = ROOT / "build" / "deb"


@pytest.fixture(scope="module")
def usr(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    (package,) = BUILT.glob("kscope_*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    return root / "usr"


def run_alone(program, *words, cwd):
    """With no other program in reach, a compiler least of all."""
    with started(program, *words, cwd=cwd, env={"PATH": str(cwd)}) as tool:
        return finish(tool).clean()


def render(*words, columns):
    return subprocess.run(["man", "--warnings", *words], check=True, text=True, capture_output=True,
                          env={**os.environ, "MANWIDTH": str(columns), "LC_ALL": "C.UTF-8"})


def test_lintian_has_no_complaint():
    (changes,) = BUILT.glob("*.changes")
    lintian = subprocess.run(["lintian", "--allow-root", "--fail-on", "error,warning", changes],
                             capture_output=True, text=True)
    assert (lintian.stdout, lintian.returncode) == ("", 0)


def test_the_package_has_the_programs_version(usr, tmp_path):
    version = run_alone(usr / "bin/kscope", "-V", cwd=tmp_path).stdout.split()[1]
    assert list(BUILT.glob(f"kscope_{version}_*.deb"))


@pytest.mark.parametrize("engine", ENGINES)
def test_it_counts_under_the_name_perf_prof(usr, engine, tmp_path):
    (tmp_path / "perf-prof").symlink_to(usr / "bin/kscope")
    result = run_alone(tmp_path / "perf-prof", "top", "--format", "json", "--engine", engine, "-e",
                       "raw_syscalls:sys_enter//key=id/", "--", KNOWN, "churn", 100, 5,
                       cwd=tmp_path)
    assert result.totals("id", "sys_enter")[GETPPID] == 500


def test_it_records(usr, tmp_path):
    run_alone(usr / "bin/kscope", "record", "-q", "--export", "cpu.folded", "--", KNOWN, "burn",
              300, 5, cwd=tmp_path)
    assert re.search(r";main;.*;hot\b", (tmp_path / "cpu.folded").read_text())


def test_every_profiler_has_a_man_page_with_its_options(usr):
    def man(name):
        return render("--manpath", usr / "share/man", name, columns=200).stdout

    names = re.findall(r"^  ([a-z][-a-z:_]*)  ", kscope("-h").stdout, re.M)
    assert "top" in names
    for name in names:
        assert re.search(rf"kscope-\S+ - \w.*Usage: kscope {name} ", man(f"kscope-{name}"), re.S)
    assert "--only-comm" in man("kscope-top")
    assert "Scheduling:" in man("kscope")
    assert (usr / "share/bash-completion/completions/kscope").is_file()


def test_man_pages_fit_80_columns_with_no_word_split_and_no_markup_left(usr):
    pages = list(usr.glob("share/man/man?/*"))
    assert len(pages) > 40
    for page in pages:
        shown = render("-l", page, columns=80)
        assert shown.stderr == "", page
        assert re.findall(r".*(?:\w[-\u2010]$|<#|<\.\./|\.md>|\|---).*", shown.stdout, re.M) == []
        assert "\nSEE ALSO\n" in shown.stdout
        assert ("\nSYNOPSIS\n" in shown.stdout) == (page.parent.name == "man1")


def test_install_minds_neither_the_umask_nor_a_space(tmp_path):
    root = tmp_path / "a b"
    subprocess.run(["make", "-C", ROOT, "install", f"DESTDIR={root}"], check=True, umask=0o077)
    assert os.listdir(tmp_path) == ["a b"]
    assert (root / "usr/local/share/doc/kscope/Documentation/profilers/why.md").is_file()
    assert (root / "usr/local/share/doc/kscope/CHANGELOG.md").is_file()
    for path in root.rglob("*"):
        runs = path.is_dir() or path.parent.name == "bin"
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if runs else 0o644), path
