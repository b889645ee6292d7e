"""Gathers changes to the records, and writes them together."""

from deployment_strategies.progress import Journal, Record


class Ledger:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._changed: dict[tuple[str, str], Record] = {}
        self._dropped: dict[tuple[str, str], Record] = {}
        self._story: list[str] = []
        self._moves: dict[str, list[str]] = {}

    def keep(self, record: Record) -> None:
        self._changed[record.kind, record.name] = record
        self._dropped.pop((record.kind, record.name), None)

    def drop(self, record: Record) -> None:
        self._dropped[record.kind, record.name] = record
        self._changed.pop((record.kind, record.name), None)

    def tell(self, line: str) -> None:
        self._tell_moves()
        self._story.append(line)

    def tell_of(self, node: str, news: str) -> None:
        """Nodes with the same news share a line."""
        self._moves.setdefault(news, []).append(node)

    def _tell_moves(self) -> None:
        self._story += [f"{news}: {', '.join(nodes)}" for news, nodes in self._moves.items()]
        self._moves = {}

    def flush(self) -> None:
        if self._changed or self._dropped or self._story or self._moves:
            self.before_acting()

    def before_acting(self) -> None:
        """Store every intent, and make sure that no newer copy has taken over. Call it before each side effect."""
        self._tell_moves()
        self.journal.save(list(self._changed.values()), list(self._dropped.values()), self._story)
        self._changed, self._dropped, self._story = {}, {}, []
