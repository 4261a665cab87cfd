"""Builds the internal services that run beside the gateway."""

from google.protobuf.descriptor import ServiceDescriptor

from evalkit.collector.agent_mappings import AgentMappings
from evalkit.collector.erasure.service import ErasureService
from evalkit.collector.mapping.document import check_mapping
from evalkit.collector.queries.mappings import MappingService
from evalkit.collector.queries.service import SessionService
from evalkit.collector.queries.traces import TraceService
from evalkit.rpc.v1 import (
    accounts_pb2,
    admin_pb2,
    agents_pb2,
    care_pb2,
    comparisons_pb2,
    datasets_pb2,
    experiments_pb2,
    fixtures_pb2,
    harness_pb2,
    identity_pb2,
    judges_pb2,
    labels_pb2,
    online_pb2,
    prices_pb2,
    releases_pb2,
    remote_evaluators_pb2,
    review_pb2,
    scoring_pb2,
    sessions_pb2,
    traces_pb2,
)
from evalkit.server.releases import ReleaseService
from evalkit.server.settings import Settings
from evalkit.services import fixture_links
from evalkit.services.agent_tokens import TokenService
from evalkit.services.agents import AgentService
from evalkit.services.audit import AuditService, audit_calls
from evalkit.services.case_pages import CaseService
from evalkit.services.comparisons import ComparisonService
from evalkit.services.data_policies import DataPolicyService
from evalkit.services.datasets import DatasetService
from evalkit.services.experiments import ExperimentService
from evalkit.services.feedback import FeedbackService
from evalkit.services.fixtures import FixtureService
from evalkit.services.harness_calls import HarnessService
from evalkit.services.harnesses import Harnesses
from evalkit.services.identity import IdentityService
from evalkit.services.judges import JudgeService
from evalkit.services.keys import PURPOSE, Keys
from evalkit.services.labels import LabelService
from evalkit.services.price_list import PriceService
from evalkit.services.remote_evaluators import RemoteEvaluatorService
from evalkit.services.results import ResultService
from evalkit.services.review import ReviewService
from evalkit.services.rule_batches import RuleBatchService
from evalkit.services.rules import RuleService
from evalkit.services.run_files import RunFileService
from evalkit.services.scoring_keys import ScoringService
from evalkit.services.server_runs import ServerRunService
from evalkit.services.service_tokens import ServiceTokenService
from evalkit.services.sync import SyncService
from evalkit.services.users import UserService
from evalkit.services.verdicts import VerdictService
from evalkit.services.workspaces import WorkspaceService
from evalkit.storage.blobs import Blobs
from evalkit.storage.database import Database


def build_services(settings: Settings, database: Database) -> dict[ServiceDescriptor, object]:
    mappings = AgentMappings()
    keys = Keys(settings.key_for(PURPOSE))
    blobs = Blobs(settings.blob_url)
    links = fixture_links.Links(settings.key_for(fixture_links.PURPOSE), settings.origin)
    harnesses = Harnesses(keys)
    built = [
        (sessions_pb2, SessionService(database, mappings, harnesses)),
        (sessions_pb2, FeedbackService(database)),
        (traces_pb2, TraceService(database, mappings)),
        (traces_pb2, MappingService(database)),
        (online_pb2, RuleService(database, keys)),
        (online_pb2, RuleBatchService(database)),
        (releases_pb2, ReleaseService(database, blobs)),
        (prices_pb2, PriceService(database)),
        (identity_pb2, IdentityService(database, settings.login_lifetime)),
        (agents_pb2, AgentService(database, keys, check_mapping)),
        (agents_pb2, TokenService(database)),
        (experiments_pb2, ExperimentService(database)),
        (experiments_pb2, ResultService(database)),
        (comparisons_pb2, ComparisonService(database)),
        (labels_pb2, LabelService(database)),
        (datasets_pb2, DatasetService(database)),
        (datasets_pb2, SyncService(database)),
        (judges_pb2, JudgeService(database, keys)),
        (judges_pb2, VerdictService(database)),
        (scoring_pb2, ScoringService(database, keys)),
        (admin_pb2, AuditService(database)),
        (admin_pb2, ServiceTokenService(database)),
        (care_pb2, DataPolicyService(database)),
        (care_pb2, ErasureService(database, mappings, blobs)),
        (accounts_pb2, UserService(database)),
        (accounts_pb2, WorkspaceService(database)),
        (remote_evaluators_pb2, RemoteEvaluatorService(database, keys)),
        (fixtures_pb2, FixtureService(database, blobs, settings.data_dir, links)),
        (harness_pb2, ServerRunService(database, keys, harnesses)),
        (harness_pb2, HarnessService(database, harnesses, blobs, links)),
        (harness_pb2, RunFileService(database, harnesses, blobs, settings.data_dir)),
        (review_pb2, ReviewService(database)),
        (review_pb2, CaseService(database)),
    ]
    services: dict[ServiceDescriptor, object] = {
        contract.DESCRIPTOR.services_by_name[type(service).__name__]: service
        for contract, service in built
    }
    for descriptor, service in services.items():
        audit_calls(database, descriptor, service)
    return services
