"""Runs sqlglot in a process of its own, which the kernel ends when one question takes too long.

Nothing less bounds it. Its parser backtracks, so that a few dozen nested calls outlast any patience and its
own `max_nodes`; each alias can double the expression it names; and its compiled build cannot be interrupted.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

from streamheal.columns.sql.messages import ParseRequest, ParseResult
from streamheal.errors import StreamhealError


class SqlParser:
    """Parses SQL in a child process, for one thread.

    The process starts at the first question, and again after one that ended it.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, question: ParseRequest) -> ParseResult | None:
        """None if it took more than the allowed processor time, or more stack than there is."""
        process = self._process or self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump(question, process.stdin)
            process.stdin.flush()
            answer: ParseResult | None = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            return None
        return answer

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        process = self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        assert process.stdout
        if not process.stdout.readline():
            self.close()
            raise StreamhealError("the process that parses SQL did not start")
        return process


def _serve(seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    from streamheal.columns.sql.statements import answer

    print("ready", flush=True)
    with suppress(EOFError, BrokenPipeError):
        while True:
            question = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_PROF, seconds)  # no handler, so its signal ends the process
            try:
                found = answer(question)
            except RecursionError:
                found = None
            signal.setitimer(signal.ITIMER_PROF, 0)
            pickle.dump(found, sys.stdout.buffer)
            sys.stdout.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
