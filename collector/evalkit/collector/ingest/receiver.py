"""Takes one export from its sender's token to its commit, whichever way it came."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, select

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.ingest.admission import Admission
from evalkit.collector.ingest.assembler import Assembler
from evalkit.collector.ingest.packers import Packers
from evalkit.collector.ingest.packing import Job
from evalkit.collector.ingest.refusals import NO_AGENT, Refusals
from evalkit.collector.otlp.inflate import TOO_LARGE, inflate
from evalkit.domain.errors import EvalkitError, Forbidden, Invalid, TooLarge
from evalkit.rpc.v1 import collector_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services import access
from evalkit.services.callers import identify
from evalkit.storage.database import Database, Record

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
    ) -> None:
        self._database = database
        self._mappings = mappings
        self._assembler = assembler
        self._refusals = refusals
        self._packers = packers
        self._admission = Admission()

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
            with self._admission.turn():
                with self._database.read() as connection:
                    agent = _destination(connection, sender)
                    mapping = self._mappings.get(connection, agent.id, agent.mapping_version)
                agent_id = agent.id
                if agent.archived_at is not None:
                    ref = access.ref_of(agent)
                    raise Forbidden(f"{ref} is archived; run `evalkit agents restore {ref}`")
                with self._admission.upload(agent_id):
                    body = read_body()
                with self._admission.room_for(len(body)):
                    packed = self._packers.pack(
                        Job(mapping.text, logs, json, agent.redaction), body
                    )
                    del body
                    if packed.chunks:
                        self._assembler.append(agent_id, packed.chunks)
        except EvalkitError as error:
            # Every user sees refusals that have no agent, so those must name nothing.
            message = str(error) if agent_id else ""
            self._refusals.note(agent_id, _CAUSES.get(error.status, "failed"), message)
            raise
        if not (rejected := packed.rejected):
            return pb.ExportResponse()
        cause, reason = ("logs outside a span", _BAD_LOGS) if logs else ("invalid ids", _BAD_SPANS)
        self._refusals.note(agent_id, cause, reason, rejected)
        return pb.ExportResponse(rejected=rejected, reason=reason)


def _destination(connection: Connection, sender: Sender) -> Record:
    caller = identify(connection, sender.token)
    if caller.agent_id is None and not sender.agent:
        raise Invalid(
            "with a login token, name the agent in the header `x-evalkit-agent: NAME@WORKSPACE`"
        )
    return access.destination(connection, caller, sender.agent)
