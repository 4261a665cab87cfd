"""Takes one export from its sender's token to its commit, whichever way it came."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, select

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.ingest.admission import Admission
from evalkit.collector.ingest.assembler import Assembler
from evalkit.collector.ingest.gatherer import Gatherer
from evalkit.collector.ingest.packers import Packers
from evalkit.collector.ingest.packing import Job, screen_export
from evalkit.collector.ingest.rates import OverRate, Rates
from evalkit.collector.ingest.refusals import NO_AGENT, Refusals
from evalkit.collector.otlp.inflate import TOO_LARGE, inflate
from evalkit.domain.errors import EvalkitError, Forbidden, Invalid, TooLarge
from evalkit.rpc.v1 import collector_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access
from evalkit.services.callers import identify
from evalkit.storage.database import Database, Record

_KNOWN_SENDERS = 10_000

_BAD_SPANS = "a span needs a trace id of 16 bytes and a span id of 8, neither of them all zero"
_BAD_LOGS = "evalkit keeps only log records that were written inside a span"
_CAUSES = {
    400: "undecodable",
    401: "bad token",
    403: "not allowed",
    404: "unknown agent",
    413: "too large",
    415: "undecodable",
    503: "unavailable",
}


class Sender(NamedTuple):
    token: str
    agent: str
    """The x-evalkit-agent header."""


class CollectorService:
    def __init__(
        self,
        database: Database,
        mappings: AgentMappings,
        assembler: Assembler,
        refusals: Refusals,
        packers: Packers,
        gatherer: Gatherer,
        spans_per_second: float,
    ) -> None:
        self._database = database
        self._mappings = mappings
        self._assembler = assembler
        self._refusals = refusals
        self._packers = packers
        self._gatherer = gatherer
        self._admission = Admission()
        self._rates = Rates(spans_per_second) if spans_per_second else None
        self._agent_of: dict[Sender, int] = {}
        """Whose turn an export takes, which must be known before the database is asked."""
        self.on_stored: Callable[[str, int, int], None] | None = None
        """Is told the agent, the spans and the bytes of each export."""

    def check_ready(self, request: Empty) -> Empty:
        with self._database.read() as connection:
            connection.execute(select(1))
        return Empty()

    def export(self, request: pb.ExportRequest) -> pb.ExportResponse:
        def body() -> bytes:
            if request.too_large:
                raise TooLarge(TOO_LARGE)
            return inflate(request.body, request.content_encoding)

        return self.receive(Sender(request.token, request.agent), body, request.logs, request.json)

    def receive(
        self, sender: Sender, read_body: Callable[[], bytes], logs: bool, json: bool = False
    ) -> pb.ExportResponse:
        """Return once the export is durable. The body is read only if the sender may export."""
        agent_id = NO_AGENT
        try:
            with self._admission.turn(self._agent_of.get(sender, sender)):
                with self._database.read() as connection:
                    agent = _destination(connection, sender)
                    mapping = self._mappings.get(connection, agent.id, agent.mapping_version)
                if len(self._agent_of) > _KNOWN_SENDERS:
                    self._agent_of.clear()
                agent_id = self._agent_of[sender] = agent.id
                if agent.archived_at is not None:
                    ref = access.ref_of(agent)
                    raise Forbidden(f"{ref} is archived; run `evalkit agents restore {ref}`")
                if self._rates:
                    self._rates.check(access.ref_of(agent))
                body = read_body()
                with self._admission.room_for(size := len(body)):
                    job = Job(mapping.text, logs, json, agent.redaction)
                    spans, rejected = self._store(agent_id, job, body)
        except EvalkitError as error:
            # Every user sees refusals that have no agent, so those must name nothing.
            message = str(error) if agent_id else ""
            cause = _CAUSES.get(error.status, "failed")
            self._refusals.note(
                agent_id, "over its rate" if type(error) is OverRate else cause, message
            )
            raise
        if self._rates or self.on_stored:
            self._account(agent, spans, size)
        if not rejected:
            return pb.ExportResponse()
        cause, reason = ("logs outside a span", _BAD_LOGS) if logs else ("invalid ids", _BAD_SPANS)
        self._refusals.note(agent_id, cause, reason, rejected)
        return pb.ExportResponse(rejected=rejected, reason=reason)

    def _store(self, agent_id: int, job: Job, body: bytes) -> tuple[int, int]:
        """Return how many spans were stored, and how many records rejected."""
        if not job.logs and self._gatherer.wants(agent_id, len(body)):
            if (screened := screen_export(job, body)).spans:
                self._gatherer.add(agent_id, job.mapping, screened)
            return screened.spans, screened.rejected
        if (packed := self._packers.pack(job, body)).chunks:
            self._assembler.append(agent_id, packed.chunks, self._packers.busy)
        return packed.spans, packed.rejected

    def _account(self, agent: Record, spans: int, size: int) -> None:
        if self._rates:
            self._rates.charge(access.ref_of(agent), spans)
        if self.on_stored:
            self.on_stored(access.ref_of(agent), spans, size)


def _destination(connection: Connection, sender: Sender) -> Record:
    caller = identify(connection, sender.token)
    if caller.agent_id is None and not sender.agent:
        raise Invalid(
            "with a login token, name the agent in the header `x-evalkit-agent: NAME@WORKSPACE`"
        )
    return access.destination(connection, caller, sender.agent)
