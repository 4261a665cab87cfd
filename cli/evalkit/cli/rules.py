"""`evalkit rules`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import output
from evalkit.cli.commands import AgentArgument, command, connect, group
from evalkit.client.routes import path
from evalkit.domain.errors import Invalid
from evalkit.domain.terminal import dollars, table

app = group("Score a sample of an agent's app runs as they arrive.")

RuleName = Annotated[str, typer.Argument(help="The rule's name.")]
_ROUTE = "/api/agents/{}/rules/{}"
_COLUMNS = ("RULE", "EVALUATORS", "SAMPLE", "PASSED", "NO VERDICT", "JUDGE TODAY")


@command(
    app,
    "set",
    example="evalkit rules set support health --evaluators '{tool_errors: true, loops: true}'",
)
def set_rule(
    agent: AgentArgument,
    name: RuleName,
    evaluators: Annotated[
        str | None, typer.Option(help="A YAML file, or YAML itself, as under a case's evaluators.")
    ] = None,
    sample: Annotated[
        str | None, typer.Option(help="The share of runs, like 0.1 or 10%; all by default.")
    ] = None,
    daily_cap: Annotated[
        float | None, typer.Option(help="US dollars for the judge in a UTC day; 1 by default.")
    ] = None,
    settle: Annotated[
        float | None, typer.Option(help="Seconds with no new span before scoring; 30 by default.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Also score the runs that arrived since then, like 24h.")
    ] = None,
) -> None:
    """Create a rule, or change the settings that are given. `--sample 0` pauses it."""
    body = {
        "evaluators": None if evaluators is None else _read_evaluators(evaluators),
        "sample": None if sample is None else _share(sample),
        "daily_cap_usd": daily_cap,
        "settle_seconds": settle,
        "since": since,
    }
    # JSON would carry these as null, which leaves a setting as it was.
    if any(isinstance(value, float) and not math.isfinite(value) for value in body.values()):
        raise Invalid("--sample, --daily-cap and --settle take finite numbers")
    with connect() as api:
        rule = api.put(path(_ROUTE, agent, name), body)
    output.result(rule, _table([rule]))


@command(app, "list", example="evalkit rules list support")
def list_rules(agent: AgentArgument) -> None:
    """List an agent's rules, with how its runs fare and what the judge has cost today."""
    with connect() as api:
        reply = api.get(path("/api/agents/{}/rules", agent))
    empty = f"No rules. Add one with `evalkit rules set {agent} NAME --evaluators FILE`."
    output.result(reply, _table(reply["rules"]) if reply["rules"] else empty)


@command(app, "delete", example="evalkit rules delete support health")
def delete(agent: AgentArgument, name: RuleName) -> None:
    """Delete a rule. The scores that it gave stay."""
    with connect() as api:
        rule = api.delete(path(_ROUTE, agent, name))
    output.result(rule, f"Deleted the rule {rule['name']} of {rule['agent']}.")


def _read_evaluators(given: str) -> Any:
    from evalkit.client.files import read_yaml
    from evalkit.domain.problems import Problems
    from evalkit.domain.yamltext import YamlFile
    from evalkit.evaluators.app_runs import check_rule

    is_inline = given.lstrip().startswith("{") or ": " in given
    file = YamlFile("--evaluators", given) if is_inline else read_yaml(Path(given))
    if len(file.documents) != 1:
        raise Invalid(f"{file.name} must hold one mapping, like {{tool_errors: true}}")
    config, place = file.documents[0], []
    # People copy the block from a case together with its heading.
    if isinstance(config, dict) and list(config) == ["evaluators"]:
        config, place = config["evaluators"], ["evaluators"]
    found = [file.problem((0, *place, *where), message) for where, message in check_rule(config)]
    if problems := file.problems + found:
        raise Problems(problems)
    return config


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise Invalid(f'--sample takes a share like 0.1 or 10%, not "{text}"') from None


def _table(rules: list[dict[str, Any]]) -> str:
    notes = [f"{rule['name']}: {rule['problem']}" for rule in rules if rule["problem"]]
    return "\n".join([table(_COLUMNS, [_row(rule) for rule in rules]), *notes])


def _row(rule: dict[str, Any]) -> tuple[str, ...]:
    from evalkit.domain.scores import IN_PASS_RATE

    outcomes = rule["outcomes"]
    return (
        rule["name"],
        ", ".join(rule["evaluators"]),
        f"{rule['sample'] * 100:g}%" if rule["sample"] else "paused",
        f"{outcomes['passed']:,} of {sum(outcomes[each] for each in IN_PASS_RATE):,}",
        f"{outcomes['incomplete'] + outcomes['unscored']:,}",
        f"{dollars(rule['spent_today_usd'])} of ${rule['daily_cap_usd']:g}",
    )
