"""Builds the internal services that run beside the gateway."""

from google.protobuf.descriptor import ServiceDescriptor

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.mapping.document import check_mapping
from evalkit.collector.queries.service import SessionService
from evalkit.rpc.v1 import (
    agents_pb2,
    datasets_pb2,
    identity_pb2,
    judges_pb2,
    prices_pb2,
    sessions_pb2,
)
from evalkit.server.settings import Settings
from evalkit.services.agent_tokens import TokenService
from evalkit.services.agents import AgentService
from evalkit.services.datasets import DatasetService
from evalkit.services.identity import IdentityService
from evalkit.services.judges import JudgeService
from evalkit.services.keys import PURPOSE, Keys
from evalkit.services.price_list import PriceService
from evalkit.services.sync import SyncService
from evalkit.services.verdicts import VerdictService
from evalkit.storage.database import Database


def build_services(settings: Settings, database: Database) -> dict[ServiceDescriptor, object]:
    mappings = AgentMappings()
    built = [
        (sessions_pb2, SessionService(database, mappings)),
        (prices_pb2, PriceService(database)),
        (identity_pb2, IdentityService(database, settings.login_lifetime)),
        (agents_pb2, AgentService(database, check_mapping)),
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
