"""Users' regular expressions, which may neither run nor grow without bound."""

import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from shipyard_design import limits
from shipyard_design.limits import Copier, LimitExceeded
from shipyard_design.paths import RenderError

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]?|\{([0-9]{1,10})(?:,[0-9]*)?\}|.", re.DOTALL)
_DIALECT = re.compile(
    r"\\N\{[^}]*\}|\\.|\[(?P<members>\^?\]?(?:\\.|[^\]\\])*)\]|\{[0-9]*(?:,[0-9]*|[0-9])\}|\{", re.DOTALL
)


def _as_in_re(token: re.Match[str]) -> str:
    """Python's `re` takes `${site}` and `[[:a:]]` as text, where `regex` sees fuzzy matching and a POSIX class."""
    if token["members"] is not None:
        return "[" + re.sub(r"(\\.)|\[", lambda part: part[1] or r"\[", token["members"], flags=re.DOTALL) + "]"
    return r"\{" if token[0] == "{" else token[0]


def _written_out_size(pattern: str) -> int:
    """The `regex` package unrolls counted repeats as it compiles, where no timeout applies."""
    groups, last = [0], 0
    for token in _TOKEN.finditer("".join(pattern.split())):  # a verbose pattern may have spaces anywhere
        if token[1]:
            repeated = last * max(1, int(token[1]))
            groups[-1] += repeated - last
            last = repeated
        elif token[0] == "(":
            groups.append(1)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import regex

    if len(pattern) > limits.MAX_PATTERN_SIZE or _written_out_size(pattern) > limits.MAX_PATTERN_SIZE:
        raise RenderError(f"the pattern, with its repeats written out, is over {limits.MAX_PATTERN_SIZE:,} characters")
    try:
        return regex.compile(_DIALECT.sub(_as_in_re, pattern))
    except (regex.error, RecursionError, ValueError, OverflowError) as error:
        raise RenderError(f"the pattern is not a valid regular expression: {error}") from None


class Matcher:
    """Runs patterns from one allowance of processor time."""

    def __init__(self, seconds: float = limits.MAX_PATTERN_SECONDS) -> None:
        self._seconds_left = seconds

    def check(self, pattern: str) -> None:
        self._timed(pattern, lambda _timeout: _compiled(pattern))

    def search(self, pattern: str, text: str) -> Any:
        return self._timed(pattern, lambda timeout: _compiled(pattern).search(text, timeout=timeout))

    def replace(self, pattern: str, replacement: str, text: str, copier: Copier) -> tuple[str, int]:
        """The new text and the number of matches. The replacement is plain text, not a template."""

        def literal(_match: Any) -> str:
            copier.spend(characters=len(replacement))
            return replacement

        changed, count = self._timed(pattern, lambda timeout: _compiled(pattern).subn(literal, text, timeout=timeout))
        return changed, count

    def _timed(self, pattern: str, run: Callable[[float], Any]) -> Any:
        started = time.thread_time()
        try:
            if self._seconds_left <= 0:
                raise TimeoutError
            return run(self._seconds_left)
        except (TimeoutError, MemoryError):
            self._seconds_left = 0
            raise LimitExceeded(
                f"the pattern {pattern[:80]!r} ran past the limit of {limits.MAX_PATTERN_SECONDS:g} s for all patterns"
            ) from None
        finally:
            self._seconds_left -= time.thread_time() - started
