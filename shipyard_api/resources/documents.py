"""Site documents: upload, commit, read and compare."""

from urllib.parse import quote

from falcon import Response

from shipyard_api import envelopes
from shipyard_api.operations import API, YAML, Resource, operation
from shipyard_api.parameters import Parameter, choice, flag, text
from shipyard_api.request import Request
from shipyard_design.limits import MAX_BODY_BYTES
from shipyard_runtime import configdocs, versions
from shipyard_runtime.configdocs import BufferMode
from shipyard_runtime.versions import Version

DIFFABLE = (*Version, versions.ROLLBACK, versions.APPLIED)
VERSION = choice("version", "The version to read.", list(Version), Version.BUFFER)
VERSIONS = Parameter(
    "versions",
    "The two versions to compare. Default committed and buffer.",
    {"type": "array", "items": {"enum": list(Version)}, "minItems": 2, "maxItems": 2, "uniqueItems": True},
    lambda req: req.get_param_as_list("versions") or [Version.COMMITTED, Version.BUFFER],
)
CLEARTEXT = flag("cleartext-secrets", "Show secrets. This needs the rule with `_cleartext` added, and is audited.")
MODE = choice("buffermode", "What to do if the buffer is not empty.", list(BufferMode), BufferMode.REJECT)
EMPTY = flag("empty-collection", "Ignore the body and delete the collection.")
FORCE = flag("force", "Commit in spite of errors.")
DRY_RUN = flag("dryrun", "Check, and do not commit.")
FROM = choice("from", "The older side.", DIFFABLE, Version.COMMITTED)
TO = choice("to", "The newer side.", DIFFABLE, Version.BUFFER)
COLLECTION = text("collection", "The body is only this collection; the others stay as in `from`.")


def _wants_cleartext(req: Request, rule: str) -> bool:
    if wanted := bool(CLEARTEXT.read(req)):
        req.require(rule)
    return wanted


class Collections(Resource):
    path = f"{API}/configdocs"

    @operation("get_configdocs_status", "CollectionStatuses", takes=[VERSIONS])
    def on_get(self, req: Request, resp: Response) -> None:
        """Which collections differ between two versions."""
        resp.media = versions.compare(self.runtime, VERSIONS.read(req))


class Collection(Resource):
    path = f"{API}/configdocs/{{collection}}"

    @operation("get_configdocs", YAML, takes=[VERSION, CLEARTEXT])
    def on_get(self, req: Request, resp: Response, collection: str) -> None:
        """A collection's documents, as they were uploaded."""
        cleartext = _wants_cleartext(req, "get_configdocs_cleartext")
        revision_id, stream = versions.collection_yaml(self.runtime, collection, VERSION.read(req), cleartext)
        if cleartext:
            self.audit(req, "get_configdocs_cleartext", f"collection {collection}, revision {revision_id}")
        resp.content_type, resp.data = YAML, stream

    @operation("create_configdocs", "Status", 201, [MODE, EMPTY], body=YAML)
    def on_post(self, req: Request, resp: Response, collection: str) -> None:
        """Put a whole collection into the buffer."""
        mode = BufferMode(MODE.read(req))
        documents = [] if EMPTY.read(req) else configdocs.read_upload(req.read_body(MAX_BODY_BYTES), collection)
        envelopes.send_verdict(resp, configdocs.upload(self.runtime, collection, documents, mode, req.caller.name))
        resp.set_header("Location", f"{API}/configdocs/{quote(collection, safe='')}")


class Commit(Resource):
    path = f"{API}/commitconfigdocs"

    @operation("commit_configdocs", "Status", takes=[FORCE, DRY_RUN])
    def on_post(self, req: Request, resp: Response) -> None:
        """Check the whole site in the buffer, and commit it."""
        force, dry_run = bool(FORCE.read(req)), bool(DRY_RUN.read(req))
        verdict = configdocs.commit(self.runtime, req.caller.name, req.context_marker, force, dry_run)
        if not (verdict.passed or force or dry_run):
            resp.status = 400
        remark = " DRYRUN" if dry_run else " FORCED SUCCESS" if force and not verdict.passed else ""
        envelopes.send_verdict(resp, verdict, remark)


class _Rendering(Resource):
    def send(self, req: Request, resp: Response, revision_id: int, cleartext: bool) -> None:
        stream = versions.rendered_yaml(self.runtime, revision_id, cleartext)
        if cleartext:
            self.audit(req, "get_renderedconfigdocs_cleartext", f"revision {revision_id}")
        resp.content_type, resp.data = YAML, stream


class RenderedVersion(_Rendering):
    path = f"{API}/renderedconfigdocs"

    @operation("get_renderedconfigdocs", YAML, takes=[VERSION, CLEARTEXT])
    def on_get(self, req: Request, resp: Response) -> None:
        """A version's documents after layering and substitution."""
        cleartext = _wants_cleartext(req, "get_renderedconfigdocs_cleartext")
        version = VERSION.read(req)
        self.send(req, resp, versions.current(self.runtime).require(version), cleartext)


class RenderedRevision(_Rendering):
    path = f"{API}/revisions/{{revision_id:int}}/rendered-documents"

    @operation("get_renderedconfigdocs_cleartext", YAML)
    def on_get(self, req: Request, resp: Response, revision_id: int) -> None:
        """A revision's rendered documents, secrets included, for Drydock, Armada and Promenade."""
        self.send(req, resp, revision_id, cleartext=True)


class Diff(Resource):
    path = f"{API}/diff"

    @operation("get_renderedconfigdocs", "Diff", takes=[FROM, TO])
    def on_get(self, req: Request, resp: Response) -> None:
        """The rendered change between two versions, with the nodes and charts that it reaches."""
        resp.media = versions.diff(self.runtime, FROM.read(req), TO.read(req)).as_json()

    @operation("get_renderedconfigdocs", "Diff", takes=[FROM, COLLECTION], body=YAML)
    def on_post(self, req: Request, resp: Response) -> None:
        """The rendered change from a version to the documents in the body. Nothing is stored."""
        req.require("create_configdocs")  # "No change" confirms a guess at a secret.
        old, collection = FROM.read(req), COLLECTION.read(req)
        documents = configdocs.read_upload(req.read_body(MAX_BODY_BYTES), collection or "body")
        resp.media = versions.diff_with(self.runtime, old, documents, collection).as_json()


RESOURCES = (Collections, Collection, Commit, RenderedVersion, RenderedRevision, Diff)
