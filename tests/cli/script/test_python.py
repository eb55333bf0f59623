# SPDX-License-Identifier: GPL-2.0-only
"""python: the script interface, and the examples."""

import ast
import os
import signal
import subprocess
import sysconfig
import textwrap
import time

import pytest
from gated import gated, release
from harness import GETPPID, KNOWN, ROOT, finish, kscope, kscope_json, running, started

CALL = "syscalls:sys_enter_getppid"
EXAMPLES = ROOT / "examples" / "python"
COUNTER = """
count = 0
def __sample__(event):
    global count
    count += 1
def __exit__():
    print(count)
"""


def calls(count):
    return ["--", KNOWN, "syscalls", count]


@pytest.fixture(name="script")
def script_writer(tmp_path):
    def write(text):
        (tmp_path / "script.py").write_text(textwrap.dedent(text))
        return tmp_path / "script.py"
    return write


def printed(*words, **options):
    return ast.literal_eval(kscope("python", *words, **options).clean().stdout)


def test_each_event_goes_to_its_own_function(script):
    path = script("""
        import collections, sys
        seen = collections.Counter()
        def __init__(): seen["init"] += 1
        def syscalls__sys_enter_getppid(event): seen[event._event] += 1
        def syscalls__my_name(event): seen[event._event] += 1
        def __sample__(event): seen["other"] += 1
        def __exit__(): print((dict(seen), sys.argv[1:]))
    """)
    events = f"{CALL},syscalls:sys_exit_getppid//alias=my-name/,sched:sched_process_exec"
    assert printed("-e", events, "--", path, "-i", "é", *calls(5000)) == (
        {"init": 1, CALL: 5000, "syscalls:my-name": 5000, "other": 1}, ["-i", "é"])


def test_an_event_is_a_mapping_with_attributes(script):
    path = script("""
        import perf_prof
        def __sample__(e):
            d = e.to_dict()
            assert isinstance(e, perf_prof.PerfEvent) and len(e) == len(d) and hash(e) == hash(e)
            assert list(e) == e.items() == list(zip(e.keys(), e.values())) and dict(e) == d
            assert all(name in e and getattr(e, name) == e[name] == e.get(name) for name in d)
            assert "x" not in e and e.get("x", 4) == 4 and not hasattr(e, "x")
            print((d, e._comm))
    """)
    before_ns = time.time_ns()
    event, comm = printed("-e", f"raw_syscalls:sys_enter/id=={GETPPID}/", path, *calls(1))
    assert list(event) == ["_pid", "_tid", "_time", "_cpu", "_period", "_realtime", "_event",
                           "common_type", "common_flags", "common_preempt_count", "common_pid",
                           "id", "args"]
    assert (event["id"], len(event["args"]), comm) == (GETPPID, 48, "known")
    assert before_ns - 10**10 < event["_realtime"] < time.time_ns() + 10**10


def test_kept_events_outlast_the_ring_and_print_as_they_did(script, tmp_path):
    path = script("""
        kept = []
        def __sample__(event):
            kept.append((event, event.to_dict()))
            event.print()
        def __exit__():
            for event, fields in kept:
                assert event.to_dict() == fields
                event.print(timestamp=False)
    """)
    kscope("python", "-e", CALL, "-o", tmp_path / "log", path, *calls(3000)).clean()
    lines = (tmp_path / "log").read_text().splitlines()
    assert len(lines) == 6000 and [line[27:] for line in lines[:3000]] == lines[3000:]


def test_stacks_and_probe_arguments(script):
    path = script("def uprobe__main(event): print((event.arg1, event._callchain[0]))")
    argc, frame = printed("-e", f'uprobe:main@"{KNOWN}"', "-g", "--user-callchain", path, *calls(1))
    assert frame.pop("addr") > 0
    assert (argc, frame) == (3, {"symbol": "main", "offset": 0, "kernel": False, "dso": KNOWN})


def test_a_profiler_as_the_source(script):
    path = script("""
        kept = []
        def page_faults(event): kept.append(event)
        def __exit__():
            print(len(kept), sum(event.addr > 0 and event.ip > 0 for event in kept), kept[0]._event)
            kept[0].print()
    """)
    result = kscope_json("python", "-e", "page-faults", path, *calls(1))
    assert result.stderr == "{0} {0} page-faults\n".format(result.summary["events"])
    assert len(result.objects("event")) == 1


def test_exceptions_are_shown_once_and_counted(script):
    result = kscope_json("python", "-e", CALL, script("\ndef __sample__(e): e.nothing"), *calls(99))
    assert result.status == 0 and result.stderr.count("line 2, in __sample__") == 1
    assert result.summary["gaps"] == ["99 calls of the script ended in an exception"]


@pytest.mark.parametrize("status", [0, 7])
def test_sys_exit_ends_the_run(script, status):
    path = script(f"""
        import sys
        def __sample__(event): sys.exit({status})
        def __exit__(): print("end")
    """)
    with gated("family", 10, 1) as target:
        with running("python", "-e", CALL, path, "-p", target.pid) as tool:
            release(target)
            result = finish(tool)
    assert (result.status, result.stdout) == (status, "end\n")


@pytest.mark.parametrize("text, advice", [
    ("x = 1\ndef f(:\n", "line 2"),
    ("\n\nimport no_such_module\n", "line 3"),
    ("def __sample__(e): pass\ndef __init__(): 1 / 0\n", "ZeroDivisionError"),
    ("def syscalls_sys_enter_getppid(e): pass\n", "is syscalls_sys_enter_getppid misspelt?"),
    (None, "did you mean"),
])
def test_a_wrong_script_fails_before_tracing(script, tmp_path, text, advice):
    path = script(text) if text else script("").with_name("scrip.py")
    result = kscope("python", "-e", CALL, path, "--", "touch", tmp_path / "ran")
    assert (result.status, result.stdout) == (2, "") and advice in result.stderr
    assert "importlib" not in result.stderr and os.listdir(tmp_path) == ["script.py"]


def test_a_scripts_option_needs_two_dashes_before_the_script():
    result = kscope("python", "-e", CALL, "count.py", "--top", 5)
    assert result.status == 2 and "meant for count.py, put -- before that" in result.stderr


def test_a_module_by_name_imports_extensions_and_its_files_are_closed(script, tmp_path):
    script("import _sqlite3, _decimal\nlog = open('log', 'w')\nlog.write('kept')" + COUNTER)
    assert printed("-e", CALL, "script", *calls(7), cwd=tmp_path) == 7
    assert (tmp_path / "log").read_text() == "kept"


def test_the_module_may_be_an_extension(tmp_path):
    (tmp_path / "fast.c").write_text("""
        #include <Python.h>
        static PyObject *sample(PyObject *self, PyObject *event)
        {
            PySys_FormatStdout("%S\\n", PyObject_GetAttrString(event, "_event"));
            Py_RETURN_NONE;
        }
        static PyMethodDef methods[] = { { "__sample__", sample, METH_O }, {} };
        static PyModuleDef module = { PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods };
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "-I", sysconfig.get_path("include"), "fast.c",
                    "-o", "fast.so"], cwd=tmp_path, check=True)
    result = kscope("python", "-e", CALL, tmp_path / "fast.so", *calls(2)).clean()
    assert result.stdout == f"{CALL}\n" * 2


def test_signals_stay_the_dispatchers_and_threads_run_meanwhile(script):
    path = script("""
        import signal, threading
        ticked = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: print("stolen"))
        def __init__():
            threading.Thread(target=lambda: ticked.wait() and print("thread")).start()
        def __sample__(event): pass
        def __print_stat__(indent):
            print("stat", indent)
            ticked.set()
        def __exit__(): print("exit")
    """)
    with started("sleep", 1000) as target, running(
            "python", "-e", CALL, path, "-p", target.pid) as tool:
        tool.send_signal(signal.SIGUSR2)
        text = ""
        while "thread" not in text.replace("threads", "") or "stat 4" not in text:
            text += (line := tool.stdout.readline())
            assert line
        tool.send_signal(signal.SIGINT)
        text += tool.stdout.read()
        finish(tool).clean()
    assert text.endswith("exit\n") and "stolen" not in text


def test_a_signal_ends_an_endless_handler(script):
    path = script("""
        def __sample__(event):
            print("in", flush=True)
            while True: pass
        def __exit__(): print("exit")
    """)
    with gated("family", 3, 1) as target, running(
            "python", "-e", CALL, path, "-p", target.pid) as tool:
        release(target)
        assert tool.stdout.readline() == "in\n"
        tool.send_signal(signal.SIGINT)
        result = finish(tool)
    assert result.stdout == "exit\n" and "the script was interrupted" in result.stderr


def test_lost_events_are_announced(script):
    path = script("def __sample__(e): pass\ndef __lost__(start, end): print('lost', start <= end)")
    with gated("family", 4000, 1) as target, running(
            "python", "-e", CALL, "-m", 1, path, "-p", target.pid) as tool:
        tool.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tool.pid, os.WSTOPPED)
        release(target)
        tool.send_signal(signal.SIGCONT)
        tool.send_signal(signal.SIGINT)
        assert "lost True" in finish(tool).stdout


def test_the_skeleton_runs_as_it_is(script):
    skeleton = kscope("python", "-e", f"{CALL},sched:sched_wakeup,profile", "help").clean().stdout
    assert "# event.comm: str" in skeleton and "def profile(event)" in skeleton
    result = kscope("python", "-e", CALL, "-i", 5, script(skeleton), *calls(30_000)).clean()
    assert sum(int(line.split()[0]) for line in result.stdout.splitlines()) == 30_000


def test_example_commands():
    result = kscope("python", "-e", "sched:sched_process_exec,sched:sched_process_exit",
                    EXAMPLES / "commands.py", "--", "sh", "-c",
                    "/bin/true; /bin/true; /bin/sleep 0.1; :").clean()
    found = {line.split()[2]: line.split()[:2] for line in result.stdout.splitlines()[1:]}
    assert found["/bin/true"][0] == "2" and float(found["/bin/sleep"][1]) >= 90


def test_example_failures():
    result = kscope("python", "-e", "syscalls:sys_exit_chdir", "--", EXAMPLES / "failures.py",
                    "--top", 1, "--", "sh", "-c",
                    "exec 2>&-; cd /no/a; cd /no/b; cd /dev/null; cd /").clean()
    assert result.stdout.split()[4:] == ["2", "sh", "chdir", "ENOENT"]


def test_example_leadup():
    result = kscope_json("python", "-e", f"{CALL},syscalls:sys_enter_exit_group//alias=trigger/",
                         "--", EXAMPLES / "leadup.py", "--last", 3, *calls(50))
    assert [event["event"] for event in result.objects("event")][:-1] == [CALL] * 3
