"""Phrases that many messages share."""

import difflib
from collections.abc import Collection
from itertools import islice


def listing(names: Collection[str], most: int = 20) -> str:
    shown = ", ".join(islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def near_miss(word: str, known: Collection[str]) -> str | None:
    # Comparing is slow, and among thousands of like names the nearest is no better than a guess.
    near = difflib.get_close_matches(word[:100], known, n=1, cutoff=0.7) if len(known) <= 300 else []
    return near[0] if near else None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
