"""Uploads to the buffer, and commits it. The slow work is done on a snapshot; the write lock is held only to write."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from deployment_strategies.errors import BackendError
from deployment_strategies.protocols.validator import Finding
from deployment_strategies.wording import listing
from shipyard_design.documents import LAYERING_POLICY, Document, content_digest, dump_documents
from shipyard_design.parsing import parse_stream
from shipyard_design.problems import DesignError, Level, Problem, has_errors
from shipyard_runtime import design_checks, versions
from shipyard_runtime.backends import Backends, Hooks
from shipyard_runtime.errors import Conflict, Invalid
from shipyard_runtime.runtime import STRICT, Runtime
from shipyard_runtime.versions import Versions
from shipyard_store import revisions
from shipyard_store.records import AuditEntry
from shipyard_store.revisions import Content, Tag

MAX_NAME_LENGTH = 36
VERSION_DOCUMENT = ("pegleg/DeploymentData/v1", "deployment-version")


class BufferMode(StrEnum):
    REJECT = "rejectoncontents"
    APPEND = "append"
    REPLACE = "replace"


class UnchangedUpload(Invalid):
    error_type = "NoChange"


class EmptyBuffer(Conflict):
    error_type = "NoChange"

    def __init__(self) -> None:
        super().__init__("Unable to commit configuration documents", "There are no documents in the buffer to commit")


@dataclass(frozen=True)
class Verdict:
    problems: Sequence[Problem] = ()  # ours
    findings: Sequence[Finding] = ()  # those of the back ends

    @property
    def passed(self) -> bool:
        return not has_errors(self.problems) and all(finding.level != Level.ERROR for finding in self.findings)


def read_upload(body: bytes, name: str) -> list[Document]:
    """Raises DesignError. A body with no documents is refused: it would delete the collection by accident."""
    if documents := parse_stream(body, name):
        return documents
    raise Invalid("No documents", "The body holds no documents. To delete a collection, use empty-collection")


def upload(runtime: Runtime, collection: str, documents: list[Document], mode: BufferMode, user: str) -> Verdict:
    """Make `documents` the whole collection; with none, delete it. A refused upload changes nothing."""
    if len(collection) > MAX_NAME_LENGTH or not collection.isprintable():
        raise Invalid(
            "Invalid collection name", f"A collection's name has up to {MAX_NAME_LENGTH} printable characters"
        )
    notices = _check_version(documents, runtime.settings.deployment_version_create) if documents else []
    if has_errors(notices):
        raise DesignError(notices)
    dumped = dump_documents(documents)
    # Another round is needed only when some other writer has succeeded.
    while True:
        seen = versions.current(runtime)
        kept = _collections_kept(seen, collection, mode)
        twin = _find_twin(runtime, seen, collection, documents)
        # A replace that goes back to what is committed is a change: the next commit must not take the old buffer.
        if not (mode is BufferMode.REPLACE and seen.in_buffer):
            _refuse_if_unchanged(seen, collection, twin)
        _refuse_overlap(runtime, kept, documents)
        with revisions.writing(runtime.database) as view:
            if Versions.read(view) == seen:
                added = {collection: view.add_content(dumped, twin)} if documents else {}
                revision_id = view.add_revision(kept | added, user)
                detail = f"collection {collection}, {len(documents)} documents, revision {revision_id}"
                view.audit(AuditEntry("create_configdocs", user, detail=detail))
                return Verdict(notices)


def _collections_kept(seen: Versions, collection: str, mode: BufferMode) -> dict[str, Content]:
    if (mode is BufferMode.REJECT and seen.in_buffer) or (mode is BufferMode.APPEND and collection in seen.in_buffer):
        advice = f"The buffer already holds {listing(seen.in_buffer)}. Commit it, or replace it"
        raise Conflict(
            "Invalid collection specified for buffer", f"Buffermode : {mode}", [Problem("BufferNotEmpty", advice)]
        )
    base = seen.collections[seen.committed if mode is BufferMode.REPLACE else seen.newest]
    return {name: content for name, content in base.items() if name != collection}


def _find_twin(runtime: Runtime, seen: Versions, collection: str, documents: list[Document]) -> Content | None:
    """The same documents in one of the named versions. The committed one is preferred."""
    candidates = (seen.collections[each].get(collection) for each in (seen.committed, *seen.ids.values()))
    editions = {content.edition: content for content in candidates if content}.values()
    if not (editions and documents):
        return None
    digest = content_digest(documents)
    return next((each for each in editions if content_digest(versions.read_content(runtime, each)) == digest), None)


def _refuse_if_unchanged(seen: Versions, collection: str, twin: Content | None) -> None:
    committed = seen.collections[seen.committed].get(collection)
    if twin and committed and twin.edition == committed.edition:
        reason = "The documents are the same as those committed"
        if seen.in_buffer:
            reason += f". The buffer is as it was, and still holds {listing(seen.in_buffer)}"
        raise UnchangedUpload(f"Collection {collection} not added to Shipyard buffer", reason)


def _refuse_overlap(runtime: Runtime, kept: Mapping[str, Content], documents: list[Document]) -> None:
    holders = {_place(each): (name, each) for name in kept for each in versions.read_content(runtime, kept[name])}
    problems = []
    for document in documents:
        name, holder = holders.setdefault(_place(document), ("", document))
        if holder is not document:
            owner = f" of collection {name}" if name else ""
            problems.append(document.problem("DuplicateDocument", f"conflicts with {holder.describe()}{owner}"))
    if problems:
        reason = "A document belongs to one collection, and a site has one layering policy"
        raise Conflict("Document conflict", reason, problems)


def _place(document: Document) -> object:
    """No two documents of a site may have the same one."""
    return LAYERING_POLICY if document.schema == LAYERING_POLICY else (document.identity, document.layer)


def _check_version(documents: Iterable[Document], level: str) -> list[Problem]:
    if level == "Skip" or any(each.identity == VERSION_DOCUMENT for each in documents):
        return []
    schema, name = VERSION_DOCUMENT
    return [Problem("DeploymentVersionMissing", "this document is missing", None, None, schema, name, Level(level))]


def commit(runtime: Runtime, user: str, context_marker: str, force: bool, dry_run: bool) -> Verdict:
    seen = versions.current(runtime)
    if not seen.in_buffer:
        raise EmptyBuffer
    # With no lock held: the back ends may take minutes, and they fetch this revision from us.
    verdict = _check(runtime, seen.newest, context_marker)
    if dry_run or not (verdict.passed or force):
        return verdict
    with revisions.writing(runtime.database) as view:
        now = Versions.read(view)
        if now.newest != seen.newest:
            raise Conflict("Blocked by another process", "The buffer changed while it was checked; commit again")
        if not now.in_buffer:
            raise EmptyBuffer
        view.tag(seen.newest, Tag.COMMITTED)
        detail = f"revision {seen.newest}" + ("" if verdict.passed else ", forced past errors")
        view.audit(AuditEntry("commit_configdocs", user, detail=detail))
    return verdict


def _check(runtime: Runtime, revision_id: int, context_marker: str) -> Verdict:
    try:
        site = runtime.site(revision_id, STRICT)
    except DesignError as error:
        return Verdict(error.problems)
    problems = [*site.notices, *_check_version(site.rendered.documents, runtime.settings.deployment_version_commit)]
    backends = Backends(runtime, site, revision_id, Hooks(context_marker))
    try:
        return Verdict(problems, design_checks.ask_backends(backends, site))
    except BackendError as error:
        return Verdict([*problems, Problem("DesignNotValidated", site.rendered.scrub(str(error)))])
