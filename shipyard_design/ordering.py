"""Orders things that depend on each other: documents, host profiles, groups."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def dependencies_first(needs: Mapping[T, Iterable[T]]) -> tuple[list[T], list[list[T]]]:
    """Every key after those that it needs, as far as cycles allow, and the cycles, each ending where it starts.

    `graphlib` stops at the first cycle, and a user wants to hear of all that are apart.
    """
    done: dict[T, None] = {}
    cycles: list[list[T]] = []
    looping: set[T] = set()
    for root in needs:
        trail = {} if root in done else {root: iter(needs[root])}
        while trail:
            current = next(reversed(trail))
            for needed in trail[current]:
                if needed in trail:
                    if needed not in looping and current not in looping:
                        walked = list(trail)
                        cycles.append([*walked[walked.index(needed) :], needed])
                        looping.update(cycles[-1])
                elif needed in needs and needed not in done:
                    trail[needed] = iter(needs[needed])
                    break
            else:
                trail.popitem()
                done[current] = None
    return list(done), cycles


def spell_cycle(names: list[str]) -> str:
    return " -> ".join(names if len(names) <= 12 else [*names[:10], "...", names[-1]])
