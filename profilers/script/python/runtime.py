# SPDX-License-Identifier: GPL-2.0-only
"""Runs inside kscope: loads the user's script, and stands between the two.

It imports little until something goes wrong, so that tracing starts soon.
"""

import _posixsubprocess
import _signal
import _thread
import io
import os
import sys
import time

import _kscope as host
from _kscope import PerfEvent

STATUS_FAILED, STATUS_USAGE = 1, 2
TRACEBACKS_MAX = 20
LOOK_EVERY_S, INTERRUPT_EVERY_S, GIVE_UP_AFTER_S = 0.25, 2, 8

main_thread = _thread.get_ident()
script = {}
places_reported = set()


def extends_event(function):
    setattr(PerfEvent, function.__name__, function)
    return function


# These go through the type, because a field may have a method's name.
@extends_event
def items(self):
    return [(name, self[name]) for name in PerfEvent.keys(self)]


@extends_event
def values(self):
    return [self[name] for name in PerfEvent.keys(self)]


@extends_event
def to_dict(self):
    return dict(items(self))


@extends_event
def get(self, name, default=None):
    try:
        return self[name]
    except KeyError:
        return default


def identity(event):
    return tuple(event[name] for name in PerfEvent.keys(event)
                 if name not in ("_realtime", "_callchain", "callchain", "regs_user", "regs_intr"))


PerfEvent.__contains__ = lambda self, name: name == "_comm" or name in PerfEvent.keys(self)
PerfEvent.__len__ = lambda self: len(PerfEvent.keys(self))
PerfEvent.__iter__ = lambda self: iter(items(self))
PerfEvent.__dir__ = lambda self: [*PerfEvent.keys(self), "_comm", *dir(PerfEvent)]
PerfEvent.__eq__ = lambda a, b: type(b) is PerfEvent and identity(a) == identity(b)
PerfEvent.__hash__ = lambda self: hash(identity(self))
PerfEvent.__str__ = lambda self: str(to_dict(self))
PerfEvent.__repr__ = lambda self: f"<PerfEvent {self._event} cpu={self._cpu} time={self._time}>"


class Stream(io.BufferedIOBase):
    """Shares kscope's buffer, so that -o applies and all output stays in order."""

    def __init__(self, is_errors):
        self.is_errors = is_errors
        self.descriptor = host.descriptors()[is_errors]
        self.name = "<stderr>" if is_errors else "<stdout>"
        self.owner = main_thread
        self.thread = _thread.get_ident
        self.host = host
        os.register_at_fork(after_in_child=lambda: setattr(self, "owner", None))

    def writable(self):
        return True

    def fileno(self):
        return self.descriptor

    def isatty(self):
        return os.isatty(self.descriptor)

    def write(self, data):
        left = data = bytes(data)
        if self.thread() == self.owner:
            self.host.write(self.is_errors, data)
        else:
            while left:
                left = left[os.write(self.descriptor, left):]
        return len(data)

    def flush(self):
        if self.thread() == self.owner:
            self.host.flush()


def text_stream(is_errors):
    return io.TextIOWrapper(Stream(is_errors), "utf-8", "backslashreplace", write_through=True)


def watch_signals():
    """The dispatcher cannot read its signals while the script keeps it busy."""
    overdue_s = 0
    while True:
        time.sleep(LOOK_EVERY_S)
        if not host.work_is_abandoned():
            overdue_s = 0
            continue
        in_script = overdue_s % INTERRUPT_EVERY_S == 0 and host.interrupt()
        if in_script and overdue_s >= GIVE_UP_AFTER_S:
            os.write(2, b"kscope: the script does not return, so its results are lost\n")
            os._exit(STATUS_FAILED)
        overdue_s += LOOK_EVERY_S


def free_children():
    """kscope blocks its signals, and a child that inherited that would ignore Ctrl-C and kill."""
    fork_exec = _posixsubprocess.fork_exec
    preexec_at = -2 if (3, 11) <= sys.version_info < (3, 14) else -1

    def fork_exec_with_hooks(*args):
        # Only with a preexec_fn does it run the hooks of a fork.
        args = list(args)
        args[preexec_at] = args[preexec_at] or int
        return fork_exec(*args)

    def unblocking(spawn):
        return lambda *args, **options: spawn(*args, **{"setsigmask": (), **options})

    def system(command):
        return os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ), 0)[1]

    os.register_at_fork(after_in_child=lambda: _signal.pthread_sigmask(_signal.SIG_SETMASK, ()))
    _posixsubprocess.fork_exec = fork_exec_with_hooks
    os.posix_spawn, os.posix_spawnp = unblocking(os.posix_spawn), unblocking(os.posix_spawnp)
    os.system = system


def is_ours(traceback):
    name = traceback.tb_frame.f_code.co_filename
    return name == "<kscope>" or name.startswith("<frozen importlib")


def describe(error, traceback):
    from traceback import format_exception
    while traceback and is_ours(traceback):
        traceback = traceback.tb_next
    text = "".join(format_exception(type(error), error, traceback)).rstrip("\n")
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def nearest(word, words):
    from difflib import get_close_matches
    return get_close_matches(word, [each for each in words if each != word], 1, 0.8)


def refuse_planted(path):
    if host.may_be_planted(os.fsencode(path)):
        raise PermissionError(f"{path} is code that another user may have put there; "
                              "keep scripts in a directory of your own")


def guard_imports():
    """The script's directory is searched first, and in /tmp anyone can put a json.py there."""
    from _frozen_importlib_external import ExtensionFileLoader, FileLoader
    read, create = FileLoader.get_data, ExtensionFileLoader.create_module
    FileLoader.get_data = lambda self, path: refuse_planted(path) or read(self, path)
    ExtensionFileLoader.create_module = \
        lambda self, spec: refuse_planted(spec.origin) or create(self, spec)


def import_file(path):
    from importlib import machinery, util
    name = os.path.basename(path).partition(".")[0]
    kind = machinery.ExtensionFileLoader if path.endswith(".so") else machinery.SourceFileLoader
    path = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(path))
    sys.path.append(os.getcwd())
    spec = util.spec_from_file_location(name, path, loader=kind(name, path))
    module = util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def is_file(word):
    return word.endswith((".py", ".so")) or "/" in word


def import_name(name):
    sys.path.insert(0, os.getcwd())
    __import__(name)
    return sys.modules[name]


def missing_file(path):
    directory, name = os.path.split(path)
    others = os.listdir(directory or ".") if os.path.isdir(directory or ".") else []
    advice = [f"did you mean {os.path.join(directory, each)}?" for each in nearest(name, others)]
    return f"no script {path}; {advice[0] if advice else 'the word help prints one to start from'}"


def handler(name):
    return script.get(name) or script.get("_" + name) or script.get("__sample__")


def unhandled(names):
    """A line for each event that no function would get."""
    spare = [name for name in script if callable(script[name]) and name not in names]
    return [f"{sys.argv[0]} has neither {name}(event) nor __sample__(event)"
            + "".join(f"; is {each} misspelt?" for each in nearest(name, spare))
            for name in names if not handler(name)]


def exit_status(request):
    """What sys.exit() would make of its argument."""
    if request.code is None or isinstance(request.code, int):
        status = (request.code or 0) & 0xff
        return status, f"{sys.argv[0]} exited with status {status}"
    return STATUS_FAILED, ascii(str(request.code))[1:-1]


def load(names):
    word = sys.argv[0]
    if is_file(word) and (os.path.isdir(word) or not os.path.exists(word)):
        return STATUS_USAGE, missing_file(word)
    guard_imports()
    global script
    script = vars(import_file(word) if is_file(word) else import_name(word))
    lacking = unhandled(names)
    if len(lacking) == len(names) and not {"__interval__", "__exit__"} & set(script):
        return STATUS_USAGE, lacking[0]
    for line in lacking[:TRACEBACKS_MAX]:
        host.warn(line)
    call("__init__", ())
    return None


def start(names):
    """Returns None, or the exit status and the message."""
    sys.stdout, sys.stderr = text_stream(False), text_stream(True)
    interface = sys.modules["perf_prof"] = type(sys)("perf_prof")
    interface.PerfEvent = PerfEvent
    free_children()
    _thread.start_new_thread(watch_signals, ())
    try:
        return load(names)
    except SystemExit as request:
        status, message = exit_status(request)
        if status:
            return status, message
        # As after its --help: nothing is wrong, and nothing is to be traced.
        sys.stdout.flush()
        os._exit(0)
    except BaseException as error:
        return STATUS_USAGE, f"cannot start {ascii(sys.argv[0])[1:-1]}:\n" \
            + describe(error, error.__traceback__)


def call(name, args):
    if name in script:
        script[name](*args)


def failed(error, traceback):
    """Deals with an exception from the script, and returns whether it was a failure."""
    if isinstance(error, SystemExit):
        host.stop(*exit_status(error))
        return False
    last = traceback
    while last and last.tb_next:
        last = last.tb_next
    place = type(error), last and (last.tb_frame.f_code, last.tb_lineno)
    if place not in places_reported and len(places_reported) < TRACEBACKS_MAX:
        places_reported.add(place)
        for line in describe(error, traceback).split("\n"):
            host.warn(line)
    return True
