from pathlib import Path

from tests.support.server import unique


def test_an_agent_is_created_listed_and_shown(cli):
    name = unique("agent")
    assert cli.text("agents", "create", name) == f"Created agent {name}@admin.\n"
    shown = cli.json("agents", "show", name)
    assert (shown["trajectory_source"], shown["harness_url"]) == ("otel", None)
    assert shown["provides"] == {"artifacts": False, "thinking": False, "workspace": False}
    assert shown in cli.json("agents", "list")["agents"]


def test_a_taken_or_odd_name_is_refused(cli, agent):
    assert cli.error("agents", "create", agent) == (
        f'agent "{agent}" already exists; see `evalkit agents show {agent}`'
    )
    assert cli.error("agents", "create", "a\x1b[2Jb").startswith(r'"a\x1b[2Jb" is not a valid')


def test_a_missing_agent_is_named_with_the_mend(cli):
    assert cli.error("agents", "show", "nobody") == (
        'there is no agent "nobody@admin"; '
        "create it with `evalkit agents create nobody --workspace admin`"
    )


def test_a_token_comes_with_the_settings_that_the_docs_give(cli, server, agent):
    page = (Path(__file__).parents[2] / "docs/user/tracing.md").read_text()
    documented = [line for line in page.splitlines() if line.startswith("export ")]
    _, token, _, settings = cli.text("tokens", "create", "--agent", agent).split("\n\n")
    shown = settings.replace(token, "TOKEN").replace(server.url, "{{origin}}")
    assert shown.splitlines() == documented


def test_a_token_is_shown_once_and_can_be_revoked(cli, agent):
    minted = cli.json("tokens", "create", "--agent", agent, "--name", "staging")
    assert cli.json("tokens", "list", "--agent", agent)["tokens"] == [minted | {"token": None}]
    cli.text("tokens", "revoke", minted["id"])
    assert cli.json("tokens", "list", "--agent", agent)["tokens"] == []
    assert "revoked" in cli.error("whoami", token=minted["token"])


def test_an_agent_token_cannot_use_the_api(cli, agent):
    token = cli.json("tokens", "create", "--agent", agent)["token"]
    assert cli.error("agents", "list", token=token) == (
        "an agent token can only export spans; run `evalkit login` to use the API"
    )
