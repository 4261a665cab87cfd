"""Lists datasets and their cases."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from evalkit.domain import jsontext, review
from evalkit.domain.errors import Conflict
from evalkit.domain.names import Ref
from evalkit.rpc.v1 import datasets_pb2 as pb
from evalkit.services import access, case_writes, cases, links
from evalkit.services.callers import Caller
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.datasets import case_versions, dataset_versions, datasets
from evalkit.storage.tables.identity import users, workspaces

_SUMMARIES = cases.DATASETS.add_columns(
    select(func.count())
    .where(case_versions.c.dataset_id == datasets.c.id, cases.CURRENT)
    .scalar_subquery()
    .label("cases"),
    select(dataset_versions.c.created_at)
    .where(
        dataset_versions.c.dataset_id == datasets.c.id,
        dataset_versions.c.version == datasets.c.version,
    )
    .scalar_subquery()
    .label("updated_at"),
)
CHANGELOG = select(
    *(column for column in dataset_versions.c if not column.name.endswith("_id")), users.c.username
).join_from(dataset_versions, users)


class DatasetService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create_dataset(self, request: pb.CreateDatasetRequest, caller: Caller) -> pb.Dataset:
        ref = Ref.parse(request.dataset, caller.username)
        with self._database.read() as connection:
            workspace = access.find_workspace(connection, caller, ref.workspace, access.WRITER)
        with self._database.write(links.lock_for(workspace.owner_id)) as connection:
            if cases.dataset_named(connection, workspace.id, ref.name):
                raise Conflict(f'dataset "{ref}" already exists; see `evalkit datasets list {ref}`')
            created = case_writes.add_dataset(
                connection, workspace.id, ref.name, request.description
            )
            return summary(connection, created)

    def list_datasets(
        self, request: pb.ListDatasetsRequest, caller: Caller
    ) -> pb.ListDatasetsResponse:
        with self._database.read() as connection:
            if request.workspace:
                found = access.find_workspace(connection, caller, request.workspace)
                place = workspaces.c.id == found.id
            else:
                place = access.open_to(caller)
            query = _SUMMARIES.where(place).order_by(workspaces.c.name, datasets.c.name)
            return pb.ListDatasetsResponse(datasets=map(_message, connection.execute(query)))

    def get_dataset(self, request: pb.DatasetRequest, caller: Caller) -> pb.Dataset:
        with self._database.read() as connection:
            return summary(connection, cases.find_dataset(connection, caller, request.dataset))

    def list_dataset_versions(
        self, request: pb.ListDatasetVersionsRequest, caller: Caller
    ) -> pb.ListDatasetVersionsResponse:
        with self._database.read() as connection:
            dataset = cases.find_dataset(connection, caller, request.dataset)
            query = (
                CHANGELOG.where(dataset_versions.c.dataset_id == dataset.id)
                .order_by(dataset_versions.c.version.desc())
                .limit(min(request.limit or dataset.version, dataset.version))
                .offset(min(request.offset, dataset.version))
            )
            rows = connection.execute(query)
            return pb.ListDatasetVersionsResponse(versions=[row._asdict() for row in rows])

    def list_cases(self, request: pb.ListCasesRequest, caller: Caller) -> pb.ListCasesResponse:
        selection = cases.Selection(request.case_id, request.split, request.state, request.tag)
        with self._database.snapshot() as connection:
            dataset = cases.find_dataset(connection, caller, request.dataset)
            rows = cases.select_heads(connection, dataset, selection)
            page = rows[request.offset :][: request.limit or None]
            return pb.ListCasesResponse(
                dataset=summary(connection, dataset),
                cases=listed_cases(connection, dataset, page, request.content),
                total=len(rows),
                states=Counter(row.state for row in rows) if dataset.owner_id is None else {},
            )


def summary(connection: Connection, dataset: Record) -> pb.Dataset:
    return _message(connection.execute(_SUMMARIES.where(datasets.c.id == dataset.id)).one())


def listed_cases(
    connection: Connection, dataset: Record, rows: Sequence[Record], with_content: bool
) -> list[pb.ListedCase]:
    listed = [
        pb.ListedCase(
            id=row.case_id,
            hash=row.hash,
            tags=jsontext.loads(row.tags),
            fixtures=jsontext.loads(row.fixture_keys),
            timeout=row.timeout,
            version=row.number,
            version_id=row.id,
        )
        for row in rows
    ]
    if dataset.owner_id is None:
        entries = cases.overlay_entries(connection, dataset.base_id or dataset.id)
        twins = links.twins(connection, dataset, rows)
        for item, row in zip(listed, rows, strict=True):
            item.state = row.state
            item.review_hash = review.review_hash(row.hash, cases.hashes_of(entries, row.case_id))
            if twins:
                item.twin.CopyFrom(twins[row.case_id])
    if with_content or dataset.base_id:
        versions = cases.load_versions(connection, dataset, rows)
        for item, version in zip(listed, versions, strict=True):
            if version.overlay_version_id is not None:
                item.overlay_version_id = version.overlay_version_id
                item.hash = version.case.content_hash()
            if with_content:
                item.content = jsontext.dumps(version.case.content())
    return listed


def _message(dataset: Record) -> pb.Dataset:
    return pb.Dataset(
        ref=access.ref_of(dataset),
        name=dataset.name,
        workspace=dataset.workspace,
        description=dataset.description,
        extends=dataset.base,
        version=dataset.version,
        cases=dataset.cases,
        shared=dataset.owner_id is None,
        created_at=dataset.created_at,
        updated_at=dataset.updated_at or dataset.created_at,
    )
