"""What every process shares: the settings, the store, and the sites read from it."""

import functools

from shipyard_design.documents import Document, load_documents
from shipyard_design.linking import PARENT_NOT_FOUND
from shipyard_design.site import Site, load_site
from shipyard_design.strategy import STRATEGY_PROBLEMS, UNREACHABLE_MINIMUM
from shipyard_runtime.airflow_client import AirflowClient
from shipyard_runtime.settings import Settings
from shipyard_store import revisions
from shipyard_store.database import Database
from shipyard_store.history import History

STRICT: frozenset[str] = frozenset()
# What `continue-on-fail` waives: problems that still leave a site that can be deployed.
WAIVABLE = frozenset({UNREACHABLE_MINIMUM, PARENT_NOT_FOUND})
# All that an action may have been accepted with.
SETTLED = WAIVABLE | STRATEGY_PROBLEMS


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        keys = [key.get_secret_value() for key in settings.encryption_keys]
        self.database = Database(settings.database_url.get_secret_value(), keys)
        self.history = History(self.database)
        self.airflow = AirflowClient(settings.airflow)
        # Neither a revision nor an outline ever changes.
        self.site = functools.lru_cache(maxsize=2)(self._load_site)
        self.gate_outline = functools.lru_cache(maxsize=8)(lambda action_id: self.history.outline(action_id)["gates"])

    def documents(self, revision_id: int) -> dict[str, list[Document]]:
        """By collection, as uploaded."""
        with revisions.reading(self.database) as view:
            return {name: load_documents(view.read(content)) for name, content in view.collections(revision_id).items()}

    def design_ref(self, revision_id: int | None) -> str:
        """Where Airship's services fetch a revision."""
        base = (self.settings.internal_url or self.settings.public_url).rstrip("/")
        return f"deckhand+{base}/api/v1.0/revisions/{revision_id or 0}/rendered-documents"

    def _load_site(self, revision_id: int, tolerate: frozenset[str]) -> Site:
        """Raises DesignError."""
        return load_site([each for documents in self.documents(revision_id).values() for each in documents], tolerate)
