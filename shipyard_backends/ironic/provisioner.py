"""Jobs on batches of nodes. Ironic has no such thing, so each node carries its own part of a job."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.nodes import Node
from deployment_strategies.protocols.provisioner import (
    SITE_OPERATIONS,
    Job,
    JobReport,
    JobState,
    Machine,
    Operation,
    Traits,
)
from deployment_strategies.protocols.validator import Finding
from shipyard_backends.http import Service
from shipyard_backends.ironic import decisions, enrollment, validation
from shipyard_backends.ironic.api import VERSION, Api, NotNow, Rejected
from shipyard_backends.ironic.decisions import Verdict
from shipyard_backends.ironic.records import Record
from shipyard_backends.ironic.work import Work
from shipyard_design.cloud_init import GateValues
from shipyard_design.images import Images, load_images
from shipyard_design.site import Site

NO_CONDUCTOR = "Ironic has no running conductor"


class Ironic:
    traits = Traits(relabels=False)

    def __init__(self, service: Service, site: Site | None, gates: Callable[[str], GateValues]) -> None:
        self._api = Api(service)
        self._given_site = site
        self._gates = gates
        # Nodes that a job has not taken carry nothing, so only the object that started the job knows of them.
        self._turned_away: dict[str, dict[str, str]] = {}
        self._postponed: dict[str, dict[str, NotNow]] = {}

    def check(self) -> str:
        if not (drivers := self._api.drivers()):
            raise Unavailable(NO_CONDUCTOR)
        return f"Ironic, API {VERSION}, with hardware types {', '.join(sorted(drivers))}"

    def machines(self) -> Mapping[str, Machine]:
        return {name: decisions.machine(record) for name, record in self._records().items()}

    def validate_design(self, timeout_s: float) -> Sequence[Finding]:
        """Reads only the documents. Whether this Ironic can serve them is for VERIFY_SITE."""
        return validation.findings(self._site.rendered, list(self._site.nodes.values()))

    def start(self, job: Job) -> None:
        if job.operation in SITE_OPERATIONS:
            return
        if job.operation is Operation.RELABEL:
            raise Refused("Ironic does not label Kubernetes nodes")
        if unknown := [name for name in job.nodes if name not in self._site.nodes]:
            raise Refused(f"the site's documents have no node {', '.join(unknown)}")
        records = self._records()
        self._claim(job, job.nodes, records)
        # Only now, so that a job cut short while claiming has no node that could end it early.
        carriers = [name for name in job.nodes if name in records and _carries(records[name], job)]
        for name in carriers:
            self._work(job, name).advance(records[name])
        if self._postponed[job.key] and not carriers:
            raise next(iter(self._postponed.pop(job.key).values()))

    def look(self, jobs: Sequence[Job]) -> Mapping[str, JobReport]:
        records = self._records() if jobs else {}
        for job in jobs:
            if postponed := self._postponed.get(job.key):
                self._claim(job, list(postponed), records)
        reports = {job.key: self._report(job, records) for job in jobs}
        return {key: report for key, report in reports.items() if report}

    def peek(self, jobs: Sequence[Job]) -> Mapping[str, JobReport]:
        records, reports = self._records() if jobs else {}, {}
        for job in jobs:
            idle, verdicts = _idle(job, records), {}
            for name in set(job.nodes) - idle:
                claim = records[name].claim_of(job)
                if isinstance(step := decisions.next_step(claim, records[name]) if claim else Verdict(), Verdict):
                    verdicts[name] = step
            reports[job.key] = _job_report(len(verdicts) == len(job.nodes), verdicts, idle)
        return reports

    def _claim(self, job: Job, names: Sequence[str], records: dict[str, Record]) -> None:
        """Take these nodes for the job, and bring `records` up to date."""
        works = [self._work(job, name) for name in names]
        owners = self._owners(records)
        turned_away, postponed = self._turned_away.setdefault(job.key, {}), {}
        for work in works:
            name, record = work.node.name, records.get(work.node.name)
            if name in turned_away:
                continue
            if record and (_carries(record, job) or decisions.is_in_place(job.operation, record)):
                continue
            if reason := work.obstacle(record, owners):
                turned_away[name] = reason
                continue
            try:
                records[name] = work.claim(record) if record else work.enroll()
            except NotNow as error:
                # Another copy of this start may have been quicker.
                if (record := self._api.node(name)) and _carries(record, job):
                    records[name] = record
                else:
                    postponed[name] = error
            except Rejected as error:
                turned_away[name] = str(error)
            else:
                owners.add(name, records[name].driver_info, [enrollment.mac_of(work.node)])
        self._postponed[job.key] = postponed

    def _report(self, job: Job, records: Mapping[str, Record]) -> JobReport | None:
        if job.operation in SITE_OPERATIONS:
            # Ironic has nothing to set up for a site as a whole, so PREPARE_SITE does nothing.
            error = self._verify(records) if job.operation is Operation.VERIFY_SITE else None
            return JobReport(JobState.ENDED, error=error)
        turned_away = self._turned_away.get(job.key, {})
        carried: dict[str, Verdict | None] = {}
        settled: dict[str, Verdict] = {}
        for name in job.nodes:
            record = records.get(name)
            if record and _carries(record, job):
                carried[name] = self._work(job, name).advance(record)
            elif name in turned_away:
                settled[name] = Verdict(turned_away[name])
            elif record and decisions.is_in_place(job.operation, record):
                settled[name] = Verdict()
        left_out = [name for name in job.nodes if name not in carried and name not in settled]
        if left_out and not carried:
            return None
        ended = all(carried.values()) and not self._postponed.get(job.key)
        if ended and left_out:
            owners = self._owners(records)
            for name in left_out:
                reason = self._work(job, name).obstacle(records.get(name), owners)
                settled[name] = Verdict(reason or "the job was cut short before it was handed this node")
        verdicts = {name: verdict for name, verdict in carried.items() if verdict} | settled
        return _job_report(ended, verdicts, _idle(job, records))

    def _verify(self, records: Mapping[str, Record]) -> str | None:
        if not (drivers := self._api.drivers()):
            return NO_CONDUCTOR
        needed = {
            records[n.name].driver if n.name in records else enrollment.driver_of(n) for n in self._site.nodes.values()
        }
        if missing := sorted(driver for driver in needed if driver and driver not in drivers):
            return f"no Ironic conductor serves {', '.join(missing)}; add it to enabled_hardware_types"
        if any("Redacted" in str(record.driver_info.get("content")) for record in records.values()):
            return "Shipyard's account may not read driver_info, which it needs to tell machines apart by their BMC"
        return None

    def _records(self) -> dict[str, Record]:
        return {record.name or record.uuid: record for record in self._api.nodes()}

    def _owners(self, records: Mapping[str, Record]) -> enrollment.Owners:
        macs = defaultdict(list)
        for mac, uuid in self._api.ports():
            macs[uuid].append(mac)
        owners = enrollment.Owners()
        for name, record in records.items():
            owners.add(name, record.driver_info, macs[record.uuid])
        return owners

    def _work(self, job: Job, name: str) -> Work:
        # A job of an earlier revision may name a node that this one lacks.
        node = self._site.nodes.get(name)
        image = self._images.for_node(node) if node and job.operation is Operation.DEPLOY else None
        return Work(self._api, job, node or Node(name), image, self._gates)

    @property
    def _site(self) -> Site:
        if self._given_site is None:
            raise Refused("Ironic needs a site's documents for this")
        return self._given_site

    @cached_property
    def _images(self) -> Images:
        return load_images(self._site.rendered)


def _idle(job: Job, records: Mapping[str, Record]) -> set[str]:
    return {name for name in job.nodes if decisions.is_idle(job, records.get(name))}


def _job_report(ended: bool, verdicts: Mapping[str, Verdict], idle: set[str]) -> JobReport:
    return JobReport(
        JobState.ENDED if ended else JobState.RUNNING,
        succeeded={name for name, verdict in verdicts.items() if verdict.error is None},
        failed={name: verdict.error for name, verdict in verdicts.items() if verdict.error is not None},
        idle=idle - verdicts.keys(),
    )


def _carries(record: Record, job: Job) -> bool:
    return record.claim_of(job) is not None or record.is_awaited_by(job)
