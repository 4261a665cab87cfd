"""`evalkit run`, `evalkit harness` and `evalkit contracts`: agents that serve the Harness API."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalkit.cli import output
from evalkit.cli.commands import CHECK_FAILED, COULD_NOT_RUN, AgentArgument, command, connect, group
from evalkit.cli.experiments import JudgeBaseUrl, JudgeEffort, JudgeModel
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import table

if TYPE_CHECKING:
    from evalkit.client.api import Api

app = group("Check an agent's Harness API.")
contracts_app = group("The schemas of what evalkit sends and reads.")
top_level = group()


@command(top_level, "run", example="evalkit run finance/statements --agent ouragent@dev")
def run(
    dataset: Annotated[
        str | None, typer.Argument(help="NAME or NAME@WORKSPACE, and then /SPLIT for one folder.")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="NAME or NAME@WORKSPACE.")] = None,
    case_id: Annotated[list[str] | None, typer.Option(help="Only this case; repeatable.")] = None,
    state: Annotated[
        str | None, typer.Option(help="Only cases in this review state, such as approved.")
    ] = None,
    repetitions: Annotated[
        int | None, typer.Option(help="Runs of each case; 1 by default.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="For the agent to use.")] = None,
    concurrency: Annotated[int | None, typer.Option(help="Runs at once; 10 by default.")] = None,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds for a case that sets none; 1800 by default.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="US dollars, of agent and judge, at which to stop.")
    ] = None,
    resume: Annotated[
        str | None, typer.Option(help="An experiment whose missing and incomplete runs to make.")
    ] = None,
    judge_model: JudgeModel = None,
    judge_base_url: JudgeBaseUrl = None,
    judge_effort: JudgeEffort = None,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Return once the server has started the run.")
    ] = False,
) -> None:
    """Run a dataset against an agent that has a Harness API, and print the scorecard.

    This machine drives an agent of your own, and the server a shared one. A dataset of your own is
    synced first. Inputs and fixtures are checked against what the harness accepts before any case
    runs. It exits 0 whatever the scores, and 2 if the experiment was cancelled or broke off.
    """
    from evalkit.runs import launch, local_runs, server_runs
    from evalkit.runs.loop import CONCURRENCY, TIMEOUT, Limits
    from evalkit.runs.scorers import JudgeChoice

    judge = JudgeChoice(judge_model, judge_base_url, judge_effort)
    with connect() as api:
        earlier = api.get(path("/api/experiments/{}", resume)) if resume else {}
        dataset, agent = dataset or earlier.get("dataset"), agent or earlier.get("agent")
        if not (dataset and agent):
            raise Invalid("name a dataset and an --agent, or an experiment to --resume")
        given = {"concurrency": concurrency, "timeout": timeout, "max_cost": max_cost}
        usual = earlier.get("setup") or {"concurrency": CONCURRENCY, "timeout": TIMEOUT}
        limits = Limits(**{k: usual.get(k) if v is None else v for k, v in given.items()})  # type: ignore[arg-type]
        request = launch.Request(
            agent, dataset, limits, None, case_id or (), state, repetitions, model, resume
        )
        found = api.get(path("/api/agents/{}", agent))
        if local_runs.is_own(api, found):
            if no_wait:
                raise Invalid(f'this machine drives "{found["ref"]}", so leave out --no-wait')
            id = local_runs.run(api, found, request, judge)
        else:
            experiment = server_runs.start(api, request, judge)
            id = (experiment if no_wait else server_runs.wait(api, experiment))["experiment_id"]
        _report(api, id)


def _report(api: "Api", experiment_id: str) -> None:
    from evalkit.client.experiments import read_scorecard
    from evalkit.domain.scorecard_text import scorecard_text
    from evalkit.runs.loop import CAPPED

    card = read_scorecard(api, experiment_id)
    started = f"Started {experiment_id}; see `evalkit status {experiment_id}`."
    output.result(card, started if card["status"] == "running" else scorecard_text(card))
    if card["setup"]["max_cost"] and (unpriced := card["usage"]["unpriced"]):
        output.note(f"warning: --max-cost could not count {unpriced:,} runs whose cost is unknown")
    if card["stop_reason"] and not card["stop_reason"].startswith(CAPPED):
        raise typer.Exit(COULD_NOT_RUN)


@command(app, "check", example="evalkit harness check ouragent@dev")
def check(
    agent: AgentArgument,
    input: Annotated[
        str | None, typer.Option(help="The trivial runs' input, as JSON; by default a question.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A model that the agent can use.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds that each run may take.")] = 60,
) -> None:
    """Make up to five trivial runs, and exercise every capability that the harness declares.

    It exits 1 if one is declared but does not work.
    """
    from evalkit.domain import jsontext
    from evalkit.harness.check import FAIL
    from evalkit.runs.harness_check import check_agent

    try:
        given = None if input is None else jsontext.loads(input)
    except ValueError as error:
        raise Invalid(
            f'--input is not JSON ({error}); write it like \'{{"question": "Hi"}}\''
        ) from None
    with connect() as api:
        rows = check_agent(api, agent, {"input": given, "model": model, "timeout": timeout})
    passed = all(row["result"] != FAIL for row in rows)
    cells = [(row["check"], row["result"], row["detail"]) for row in rows]
    output.result({"passed": passed, "rows": rows}, table(("CHECK", "RESULT", "DETAIL"), cells))
    if not passed:
        raise typer.Exit(CHECK_FAILED)


@command(contracts_app, "export", example="evalkit contracts export --target ./contracts")
def export(
    target: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("contracts"),
) -> None:
    """Write the schemas of the Harness API, ATIF, custom evaluators, cases and mappings."""
    from evalkit.client.contracts import shipped_contracts

    target.mkdir(parents=True, exist_ok=True)
    written = []
    for source in shipped_contracts():
        (target / source.name).write_bytes(source.read_bytes())
        written.append(str(target / source.name))
    output.result({"files": written}, "\n".join(written))
