"""Builds the internal services that run beside the gateway."""

from google.protobuf.descriptor import ServiceDescriptor

from evalkit.domain import jsontext
from evalkit.rpc.v1 import agents_pb2, datasets_pb2, identity_pb2, judges_pb2
from evalkit.server.settings import Settings
from evalkit.services.agent_tokens import TokenService
from evalkit.services.agents import AgentService
from evalkit.services.datasets import DatasetService
from evalkit.services.identity import IdentityService
from evalkit.services.judges import JudgeService
from evalkit.services.keys import PURPOSE, Keys
from evalkit.services.sync import SyncService
from evalkit.services.verdicts import VerdictService
from evalkit.storage.database import Database


def build_services(settings: Settings, database: Database) -> dict[ServiceDescriptor, object]:
    built = [
        (identity_pb2, IdentityService(database, settings.login_lifetime)),
        (agents_pb2, AgentService(database, lambda raw: jsontext.dumps(jsontext.loads(raw)))),
        (agents_pb2, TokenService(database)),
        (datasets_pb2, DatasetService(database)),
        (datasets_pb2, SyncService(database)),
        (judges_pb2, JudgeService(database, Keys(settings.key_for(PURPOSE)))),
        (judges_pb2, VerdictService(database)),
    ]
    return {
        contract.DESCRIPTOR.services_by_name[type(service).__name__]: service
        for contract, service in built
    }
