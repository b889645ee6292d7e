"""Turning a peer's failure into words and a kind of error."""

from deployment_strategies.errors import BackendError, Refused, Unavailable

MAX_WORDS_LENGTH = 1000


def failure_class(status: int) -> type[BackendError]:
    return Unavailable if status in (408, 429) or status >= 500 else Refused


def shorten(text: str) -> str:
    """One printable line of bounded length."""
    line = " ".join(text.split())
    printable = "".join(letter if letter.isprintable() else "?" for letter in line[:MAX_WORDS_LENGTH])
    return printable + "..." if len(line) > MAX_WORDS_LENGTH else printable


def root_cause(error: BaseException) -> str:
    """The innermost error, such as "Connection refused". Those around it add object addresses and the query."""
    while inner := error.__cause__ or error.__context__:
        error = inner
        if isinstance(error, OSError) and error.errno:
            break
    return shorten(str(error) or type(error).__name__)
