"""How much a design may ask of us. Each limit is well above a site of 10,000 nodes."""

from typing import Any

MAX_BODY_BYTES = 64 * 2**20  # all files of one upload or command together
MAX_DOCUMENTS = 100_000
MAX_VALUES = 5_000_000  # maps, lists and scalars, as written
MAX_DEPTH = 100  # maps and lists inside each other
MAX_NAME_LENGTH = 64  # of a schema, a layer and a name
MAX_NUMBER_LENGTH = 1000
MAX_SYNTAX_ERRORS = 20  # in one file; the rest of it is then left unread

MAX_ALIAS_VALUES = 1_000_000
MAX_ALIAS_CHARACTERS = 64 * 2**20
MAX_COPIED_VALUES = 5_000_000  # by layering and substitution
MAX_COPIED_CHARACTERS = 256 * 2**20
MAX_VISITED_VALUES = 5_000_000  # by wildcards and `recurse`
MAX_INHERITED_VALUES = 5_000_000  # tags, labels and BMC settings of all nodes and profiles
MAX_SELECTED_NODES = 5_000_000  # summed over all selectors

MAX_PATTERN_SIZE = 20_000  # characters, with counted repeats written out
MAX_PATTERN_SECONDS = 3.0  # processor time for all regular expressions of one rendering
MAX_SCHEMA_BRANCHES = 10_000  # subschemas that `$ref` may bring to bear on one value
MAX_SCHEMA_CHECKS = 50_000_000  # subschemas, options and required keys, summed over the values that they apply to
MAX_SCHEMA_STEPS = 2_000_000  # the same, counting once what documents have in common
MAX_EXPLAINED_CHECKS = 400_000  # of documents that fail; further ones are only named
MAX_SCHEMA_VIOLATIONS = 100  # listed for one document


class LimitExceeded(Exception):
    """Ends the work at once. Whoever catches it knows the file and the document."""


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LimitExceeded(f"maps and lists are nested more than {MAX_DEPTH} deep")


class Copier:
    """Makes deep copies from one allowance, so that a small input cannot grow without bound."""

    def __init__(self, cause: str, values: int, characters: int) -> None:
        self._refusal = f"{cause} expand to more than the limit of {values:,} values or {characters:,} characters"
        self._values = values
        self._characters = characters

    def spend(self, values: int = 0, characters: int = 0) -> None:
        self._values -= values
        self._characters -= characters
        if self._values < 0 or self._characters < 0:
            raise LimitExceeded(self._refusal)

    def copy(self, value: Any, depth: int = 0) -> Any:
        """`depth` is the number of maps and lists that will hold the copy."""
        return self._copy_container([value], depth)[0]

    def _copy_container(self, container: Any, depth: int) -> Any:
        check_depth(depth)
        twin = container.copy()
        is_map = type(container) is dict
        characters = sum(map(len, container)) if is_map else 0
        for key, value in container.items() if is_map else enumerate(container):
            kind = type(value)
            if kind is str:
                characters += len(value)
            elif kind is dict or kind is list:
                twin[key] = self._copy_container(value, depth + 1)
        self.spend(len(container), characters)
        return twin
