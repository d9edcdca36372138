"""Running the command, in this process or in its own."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import warnings
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

from biasfix.cli import main
from support.samples import ROOT

COMMAND = [sys.executable, str(ROOT / "cli.py")]


def run(*arguments, stdin=b"", status=0, env=None, process=False, before=()):
    """Run the command and check its exit status. Standard output is bytes, and standard error is text.

    It runs in this process, which saves seconds of imports. Pass `process=True` where the process is the subject, or
    where `env` holds a setting that a library reads at import. `before` wraps such a process in another command.
    """
    content = stdin.encode() if isinstance(stdin, str) else stdin
    words = list(map(str, arguments))
    env = {"BIASFIX_TRACEBACK": "1"} | (env or {})
    if process or before:
        command = [*before, *COMMAND, *words]
        done = subprocess.run(command, input=content, capture_output=True, env=os.environ | env, timeout=1800)
    else:
        done = _run_in_process(words, content, env)
    done.stderr = done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert not (env["BIASFIX_TRACEBACK"] and "biasfix: unexpected failure" in done.stderr), done.stderr
    return done


def refused(*arguments, **options):
    """The one line with which the command refuses bad input."""
    message = run(*arguments, status=2, **options).stderr
    assert message.count("\n") == 1, message
    return message


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def scored(predictions, gold, *arguments, **options):
    done = run("score", predictions, "--gold", gold, "--json", *arguments, **options)
    assert done.stderr == ""
    return json.loads(done.stdout)


def _run_in_process(words, content, env):
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, env))
            stack.enter_context(_redirected("stdin", 0, stack.enter_context(_pipe_of(content))))
            stack.enter_context(_redirected("stdout", 1, out.fileno()))
            stack.enter_context(_redirected("stderr", 2, err.fileno()))
            stack.enter_context(_noise_on_stderr())
            status = 0
            try:
                main(words)
            except SystemExit as stop:
                status = stop.code or 0
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(words, status, out.read(), err.read())


@contextmanager
def _noise_on_stderr():
    """Print warnings and other libraries' logs as a real process does. pytest would keep them from standard error."""
    with warnings.catch_warnings(), mock.patch.object(logging.root, "handlers", []):
        warnings.resetwarnings()
        for hidden in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden)
        warnings.showwarning = lambda *warning: sys.stderr.write(warnings.formatwarning(*warning[:4]))
        yield


@contextmanager
def _pipe_of(content):
    """A real pipe, since the command treats input that it can read twice differently."""
    reader, writer = os.pipe()

    def feed():
        with suppress(BrokenPipeError), os.fdopen(writer, "wb") as stream:
            stream.write(content)

    threading.Thread(target=feed, daemon=True).start()
    try:
        yield reader
    finally:
        os.close(reader)


@contextmanager
def _redirected(name, descriptor, target):
    """Redirect both the descriptor and Python's stream, so that output from native libraries is caught too."""
    saved = os.dup(descriptor)
    os.dup2(target, descriptor)
    mode = "r" if name == "stdin" else "w"
    errors = "backslashreplace" if name == "stderr" else "strict"
    # It is left open, since a library that is first imported during the run may keep it for logging.
    stream = open(descriptor, mode, encoding="utf-8", errors=errors, closefd=False)  # noqa: SIM115
    try:
        with mock.patch.object(sys, name, stream):
            yield
    finally:
        stream.flush()
        os.dup2(saved, descriptor)
        os.close(saved)
