"""The judge and the remote evaluators of the server's own scoring, with their stored keys."""

from sqlalchemy import Connection

from evalkit.domain.errors import Conflict, Invalid
from evalkit.domain.names import suggestion
from evalkit.evaluators.judge import chosen_judge
from evalkit.rpc.v1 import scoring_pb2 as pb
from evalkit.services import access
from evalkit.services.callers import Caller
from evalkit.services.judges import find_default_judge, provider_key
from evalkit.services.keys import Keys
from evalkit.services.remote_evaluators import active_evaluators
from evalkit.storage.database import Database, Record


class ScoringService:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def get_scoring_keys(self, request: pb.GetScoringKeysRequest, caller: Caller) -> pb.ScoringKeys:
        with self._database.read() as connection:
            agent = access.find_agent(connection, caller, request.agent)
            return scoring_keys(connection, self._keys, agent, request)


def scoring_keys(
    connection: Connection, keys: Keys, agent: Record, asked: pb.GetScoringKeysRequest
) -> pb.ScoringKeys:
    """Refuses whatever the server may not call, so it also serves as a check beforehand."""
    found = pb.ScoringKeys()
    listed = active_evaluators(connection, agent.workspace_id)
    for name in asked.evaluators:
        if agent.owner_id is not None:
            raise Conflict(f'the server never calls a personal evaluator, such as "{name}"')
        if name not in listed:
            mend = suggestion(name, listed) or (
                f"; an admin can run `evalkit evaluators create {name} "
                f"--workspace {agent.workspace} --endpoint URL`"
            )
            raise Invalid(f'"{agent.workspace}" has no remote evaluator "{name}"{mend}')
        row = listed[name]
        key = keys.decrypt(row.api_key, f'evaluator "{access.ref_of(row)}"')
        found.evaluators.add(name=name, endpoint=row.endpoint, api_key=key)
    if asked.HasField("judge"):
        given = asked.judge
        effort = given.effort if given.HasField("effort") else None
        judge = chosen_judge(find_default_judge(connection), given.model, given.base_url, effort)
        key = provider_key(connection, keys, judge.base_url)
        found.MergeFrom(pb.ScoringKeys(judge=judge._asdict(), judge_key=key))
    return found
