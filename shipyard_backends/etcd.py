"""An etcd cluster's membership, through its JSON gateway."""

import contextlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests

from deployment_strategies.errors import BackendError, Refused, Unavailable
from deployment_strategies.protocols.etcd import Member
from shipyard_backends.replies import failure_class, root_cause
from shipyard_backends.settings import EtcdSettings

_MEMBER_NOT_FOUND = "etcdserver: member not found"
_NOT_LEADER = "etcdserver: not leader"


@dataclass(frozen=True)
class View:
    """What the server at one address says of itself and its cluster."""

    url: str
    cluster_id: str
    member_id: str
    version: str
    leader_id: str | None
    applied_index: int
    healthy: bool
    members: Sequence[dict[str, Any]]  # empty from a learner, which does not serve the list


def freshest(views: Iterable[View]) -> View | None:
    """A member that is cut off or removed goes on serving the list that it last knew."""
    listing = (view for view in views if view.members)
    return max(listing, key=lambda view: (view.leader_id is not None, view.applied_index), default=None)


class EtcdCluster:
    def __init__(self, settings: EtcdSettings) -> None:
        self._settings = settings
        self._addresses: dict[str, str] = {}  # where each member answered at the last listing

    @property
    def name(self) -> str:
        return self._settings.name

    @property
    def anchor_label(self) -> str | None:
        return self._settings.anchor_label

    def check(self) -> str:
        best, members = self._survey()
        return f"etcd {best.version}, {sum(member.healthy for member in members)} of {len(members)} members healthy"

    def members(self) -> Sequence[Member]:
        return self._survey()[1]

    def move_leader(self, leader: Member, successor: Member) -> None:
        with self._session() as session:
            self._post(session, self._address(leader), "/v3/maintenance/transfer-leadership", targetID=successor.id)

    def remove(self, member: Member, through: Member) -> None:
        if member.id == through.id:
            raise Refused(f"etcd {self.name}: {member.name} can be removed only through another member")
        with self._session() as session:
            try:
                self._post(session, self._address(through), "/v3/cluster/member/remove", ID=member.id)
            except Refused as error:
                if _MEMBER_NOT_FOUND not in str(error):
                    raise

    def _address(self, member: Member) -> str:
        if member.id not in self._addresses:
            self._survey()
        if member.id not in self._addresses:
            raise Unavailable(f"etcd {self.name}: member {member.name or member.id} does not answer")
        return self._addresses[member.id]

    def _survey(self) -> tuple[View, list[Member]]:
        answers = self._ask(url.rstrip("/") for url in self._settings.endpoints)
        views = [answer for answer in answers.values() if isinstance(answer, View)]
        if len({view.cluster_id for view in views}) > 1:
            clusters = ", ".join(f"{view.url} is in {int(view.cluster_id):x}" for view in views)
            raise Refused(f"etcd {self.name}: the endpoints belong to different clusters: {clusters}")
        best = freshest(views)
        if best is None:
            kind = Refused if all(isinstance(answer, Refused) for answer in answers.values()) else Unavailable
            reasons = (
                f"etcd {self.name}: {url} is a learner" if isinstance(answer, View) else str(answer)
                for url, answer in answers.items()
            )
            raise kind("; ".join(reasons))
        # Members that the settings do not name may know a newer list, and that list yet other members.
        while unasked := {url for entry in best.members for url in entry.get("clientURLs", ())} - answers.keys():
            answers |= self._ask(unasked)
            views = [view for view in answers.values() if isinstance(view, View) and view.cluster_id == best.cluster_id]
            best = freshest(views) or best
        # A member's own address goes last and so wins: a configured endpoint may be a load balancer.
        advertised = {(entry["ID"], url) for entry in best.members for url in entry.get("clientURLs", ())}
        views.sort(key=lambda view: (view.member_id, view.url) in advertised)
        own_views = {view.member_id: view for view in views}
        self._addresses = {member_id: view.url for member_id, view in own_views.items()}
        members = [_read_member(entry, own_views.get(entry["ID"]), best.leader_id) for entry in best.members]
        return best, sorted(members, key=lambda member: (member.name, member.id))

    def _ask(self, urls: Iterable[str]) -> dict[str, View | BackendError]:
        """All at once, so that dead members cost one timeout between them."""
        distinct = list(dict.fromkeys(urls))
        with ThreadPoolExecutor(len(distinct)) as pool:
            return dict(zip(distinct, pool.map(self._view, distinct), strict=True))

    def _view(self, url: str) -> View | BackendError:
        try:
            with self._session() as session:
                # The status comes first, so that the list is at least as new as the index.
                status = self._post(session, url, "/v3/maintenance/status")
                if "header" not in status:
                    raise Refused(f"etcd {self.name}: {url} does not answer as etcd does")
                listing = {} if status.get("isLearner") else self._post(session, url, "/v3/cluster/member/list")
                healthy = False
                with contextlib.suppress(BackendError):
                    healthy = self._request(session, "GET", url, "/health").get("health") == "true"
        except BackendError as error:
            return error
        return View(
            url=url,
            cluster_id=status["header"]["cluster_id"],
            member_id=status["header"]["member_id"],
            version=status["version"],
            leader_id=status.get("leader"),
            applied_index=int(status.get("raftAppliedIndex", 0)),
            healthy=healthy,
            members=listing.get("members", ()),
        )

    def _session(self) -> requests.Session:
        settings = self._settings
        session = requests.Session()
        session.trust_env = False  # the environment's proxy and CA bundle are for the outside world
        session.verify = str(settings.ca_file) if settings.ca_file else True
        if settings.cert_file:
            session.cert = (str(settings.cert_file), str(settings.key_file or settings.cert_file))
        return session

    def _post(self, session: requests.Session, url: str, path: str, **body: str) -> dict[str, Any]:
        return self._request(session, "POST", url, path, body)

    def _request(
        self, session: requests.Session, method: str, url: str, path: str, body: dict[str, str] | None = None
    ) -> dict[str, Any]:
        place = f"etcd {self.name}: {url}"
        try:
            response = session.request(
                method, url + path, json=body, timeout=self._settings.timeout_s, allow_redirects=False
            )
        except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
            cause = root_cause(error)
            kind: type[BackendError] = Refused if "CERTIFICATE" in cause else Unavailable
            raise kind(f"{place} cannot be reached: {cause}") from None
        except OSError as error:  # a malformed address, or a certificate file that is missing
            raise Refused(f"{place}: {error}") from None
        try:
            content = dict(response.json())
        except (TypeError, ValueError):
            content = {"message": "not with JSON; is this etcd 3.4 or later, with enable-grpc-gateway on?"}
        else:
            if response.status_code == 200:
                return content
        message = content.get("message") or content.get("error") or response.reason
        kind = Unavailable if message == _NOT_LEADER else failure_class(response.status_code)
        raise kind(f"{place} answered {response.status_code} to {path}: {message}")


def _read_member(entry: dict[str, Any], own_view: View | None, leader_id: str | None) -> Member:
    return Member(
        id=entry["ID"],
        name=entry.get("name", ""),
        peer_hosts=tuple(urlsplit(url).hostname or "" for url in entry.get("peerURLs", ())),
        client_urls=tuple(entry.get("clientURLs", ())),
        healthy=own_view is not None and own_view.healthy,
        learner=entry.get("isLearner", False),
        leader=entry["ID"] == leader_id,
    )
