"""A process that imports one release of Threadlog, and then forks on request. See `forks.py`.

    nursery.py SOURCE MODULE:FUNCTION

Its standard input is the socket that it listens on. It knows no release's layout.
"""

import atexit
import ctypes
import gc
import importlib
import os
import pickle
import pkgutil
import runpy
import selectors
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

PACKAGES = ("api", "commands", "infra", "projections", "workers")
# Some builds of Python, such as conda-forge's, have no `os.pidfd_open`.
pidfd_open = partial(ctypes.CDLL(None).syscall, 434)


def beside_this_file(name):
    """`tests` is not imported, since its folder also holds today's source."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name(f"{name}.py"))))


forks, hashing = beside_this_file("forks"), beside_this_file("hashing")


def import_release(source, entry_point):
    """Import every module of the release, and return the function that runs its command line."""
    module, function = entry_point.split(":")
    # A nursery that was forked from another keeps the libraries, but for one that lists our events.
    stale = (*PACKAGES, "eventsourcing", module.partition(".")[0])
    for name in [name for name in sys.modules if name.partition(".")[0] in stale]:
        del sys.modules[name]
    sys.path.insert(0, source)
    for package in map(importlib.import_module, PACKAGES):
        assert Path(package.__file__).is_relative_to(source), package
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.endswith("__main__"):
                importlib.import_module(found.name)
    app = sys.modules["api.app"]
    app.build_api = cache(app.build_api)
    app.build_api()
    return getattr(importlib.import_module(module), function)


def serve_requests(listener, threadlog):
    """Return once the test run has removed the socket, or has been killed."""
    address, run_id = listener.getsockname(), os.environ[forks.RUN_VARIABLE]
    waiting = selectors.PollSelector()

    def fork():
        """Report the new process's id at once, and its exit status when it ends."""
        reports = listener.accept()[0]
        request, descriptors, *_ = socket.recv_fds(reports, 2**20, 4)
        if not request:
            return  # Whoever asked has been killed.
        argv, environment, cwd, tied = pickle.loads(request)
        if (pid := os.fork()) == 0:
            try:
                take_over(descriptors, environment, cwd)
                become(argv, address, threadlog)
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
        report(reports, pid)
        ended = pidfd_open(pid, 0)
        waiting.register(ended, selectors.EVENT_READ, partial(reap, pid, ended, reports))
        if tied:
            waiting.register(reports, selectors.EVENT_READ, partial(kill, pid, reports))

    def kill(pid, reports):
        waiting.unregister(reports)
        os.kill(pid, signal.SIGKILL)

    def reap(pid, ended, reports):
        report(reports, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        for file in (ended, reports):
            with suppress(KeyError):
                waiting.unregister(file)
        os.close(ended)
        reports.close()

    waiting.register(listener, selectors.EVENT_READ, fork)
    while Path(address).exists() and Path(f"/proc/{run_id}").exists():
        # One at a time, since handling one may close another's socket.
        for ready, _ in waiting.select(1)[:1]:
            ready.data()


def report(reports, number):
    with suppress(ConnectionError):
        reports.send(b"%d" % number)


def take_over(descriptors, environment, cwd):
    """Give a new fork what a new process would have, and none of the nursery's descriptors."""
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
    os.closerange(len(descriptors), os.sysconf("SC_OPEN_MAX"))
    os.environ.clear()
    os.environ.update(environment)
    sys.path += filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    os.chdir(cwd)


def fork_workers_too(address):
    """Have the nursery fork each worker that this server starts or restarts."""
    usual, record = subprocess.Popen, forks.workers_file(os.getpid())
    record.write_text("")

    class Popen(usual):
        def __new__(cls, command, *arguments, **options):
            if "--peer" not in command:
                return usual(command, *arguments, **options)
            lifeline, held = os.pipe()
            argv, files = ["threadlog", "worker", "--peer", "3"], (lifeline, 1, 2, int(command[-1]))
            worker = forks.Fork(address, argv, os.environ, Path.cwd(), files)
            os.close(lifeline)
            worker.stdin = os.fdopen(held, "wb")
            with record.open("a") as file:
                print(worker.pid, file=file)
            return worker

    subprocess.Popen = Popen


def become(argv, address, threadlog):
    if argv[:2] == ["threadlog", "serve"]:
        fork_workers_too(address)
    elif "--peer" in argv:
        os.setsid()  # A server starts its worker in a session of its own.
    sys.argv, status = argv, 1
    # These are made anew, since the old ones know only what the nursery's own files were.
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    try:
        threadlog() if argv[0] == "threadlog" else runpy.run_path(argv[0], run_name="__main__")
        status = 0
    except SystemExit as exit:
        if isinstance(exit.code, str):
            print(exit.code, file=sys.stderr)
        else:
            status = exit.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        threading._shutdown()
        atexit._run_exitfuncs()
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)


def main():
    gc.disable()
    threadlog = import_release(*sys.argv[1:])
    hashing.allow_cheap_hashes()
    gc.freeze()
    gc.enable()
    serve_requests(socket.socket(fileno=0), threadlog)


if __name__ == "__main__":
    main()
