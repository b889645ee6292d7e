"""Runs the command as a process, on a pipe or on a terminal, and reads its output as Airship's scripts do."""

import contextlib
import os
import pty
import re
import select
import subprocess
import sys
import termios

from tests.support import wait_until

COMMAND = [sys.executable, "-m", "shipyard_cli"]


class Terminal:
    """As under `docker run -t`: stdout and stderr are one terminal, whose lines end in CR LF."""

    def __init__(self, words, size):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, size)
        environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [str(word) for word in words],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=environment | {"TERM": "xterm-256color"},
            start_new_session=True,
        )
        os.close(theirs)
        self._seen = b""

    @property
    def text(self):
        return self._seen.decode(errors="replace")

    def _read(self):
        assert select.select([self._ours], [], [], 60)[0], f"nothing more came after:\n{self.text}"
        try:
            chunk = os.read(self._ours, 65536)
        except OSError:  # How Linux says that the other side has closed.
            return False
        self._seen += chunk
        return bool(chunk)

    def expect(self, text):
        while text not in self.text:
            assert self._read(), f"{text!r} is not in:\n{self.text}"

    def wait_for_echo_off(self):
        wait_until(lambda: not termios.tcgetattr(self._ours)[3] & termios.ECHO, "a hidden prompt", interval=0.01)

    def type(self, text):
        os.write(self._ours, text.encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait(60)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


def terminal(*words, size=(24, 80), command=COMMAND):
    return contextlib.closing(Terminal([*command, *words], size))


def on_terminal(*words, status=0):
    with terminal(*words) as run:
        assert run.finish() == status, run.text
        return run.text


def field_of_lines(text, word, number):
    """`grep -i WORD | awk '{print $NUMBER}'`. To awk, a carriage return is part of a field."""
    lines = [re.findall("[^ \t]+", line) for line in text.split("\n") if word in line.lower()]
    return [fields[number - 1] if len(fields) >= number else "" for fields in lines]


def action_ids(text):
    return re.findall("action/[0-9A-Z]+", text)


def error_counts(text):
    return re.findall("Errors: [0-9]+", text)
