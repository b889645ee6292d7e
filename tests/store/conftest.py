from tests.databases import database, database_url, postgresql  # noqa: F401
from tests.runtime.conftest import new_room  # noqa: F401
