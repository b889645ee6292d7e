"""The status block that uploads, commits and errors print."""

from collections import Counter

from shipyard_cli.replies import Json, Status
from shipyard_cli.text import harmless, one_line, without

_RANKS = {"error": 0, "fatal": 0, "warn": 1, "warning": 1, "info": 2, "debug": 2}
_TALLIES = ("Errors", "Warnings", "Infos", "Other")
_INDENT = " " * 8


def _level(entry: Json) -> str:
    return str(entry.get("level") or ("Error" if entry.get("error") else "Info"))


def _rank(entry: Json) -> int:
    return _RANKS.get(_level(entry).lower(), 3)


def _entry(entry: Json) -> str:
    if entry.get("kind") != "ValidationMessage":
        return f"- {one_line(_level(entry).capitalize())}: {_hanging(entry.get('message'))}"
    facts = [("Message", entry.get("message")), ("Diagnostic", entry.get("diagnostic"))]
    facts += [("Document", f"{each.get('schema')} - {each.get('name')}") for each in entry.get("documents") or ()]
    facts += [("Source", entry.get("source"))]
    title = one_line(f"- {_level(entry)}: {entry.get('name')}")
    return "\n".join([title, *(f"{_INDENT}{label}: {_hanging(value)}" for label, value in facts if value)])


def _hanging(value: object) -> str:
    return harmless(str(value)).replace("\n", f"\n{_INDENT}")


def entries_text(status: Status) -> list[str]:
    return [_entry(entry) for entry in sorted(status.get("details", {}).get("messageList") or (), key=_rank)]


def status_block(status: Status, title: str = "Status") -> str:
    lines = [f"{title}: {_hanging(status.get('message'))}", f"Reason: {_hanging(status.get('reason'))}"]
    counts = Counter(map(_rank, status.get("details", {}).get("messageList") or ()))
    tally = ", ".join(f"{name}: {counts[rank]}" for rank, name in enumerate(_TALLIES))
    return without("\n".join(lines + entries_text(status)), "Errors:") + f"\n\n####  {tally}  ####"
