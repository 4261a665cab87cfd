import pytest

from evalkit.client.judges import choose_judge, local_judge
from evalkit.domain.errors import Forbidden, Invalid
from evalkit.domain.scores import Errored, JudgeUsage
from evalkit.evaluators.judge import JudgeSettings
from tests.support.model import MockModel, ruling
from tests.support.scoring import score
from tests.support.server import unique
from tests.support.server_side import score_on_server

RUBRIC = {"rubric": "Says when"}


@pytest.fixture
def model():
    with MockModel(respond=lambda request: ruling("pass", "In\0time.")) as running:
        yield running


def judged(api, agent, model, config=RUBRIC, answer="Soon.", name="small", run_id="run-1"):
    judge = local_judge(api, agent, JudgeSettings(name, model.url), None)
    return score(config, answer, judge=judge, run_id=run_id)


def test_the_default_judge_fills_in_what_an_experiment_leaves_out(cli, api):
    url = "http://localhost:8080/v1"
    cli.text("judge-default", "set", "--model", "small", "--base-url", f"{url}/", "--effort", "low")
    assert cli.text("judge-default", "show") == f"model     small\nbase_url  {url}\neffort    low\n"
    assert choose_judge(api, model="large") == ("large", url, "low")
    assert choose_judge(api, effort="") == ("small", url, None)
    assert cli.json("judge-default", "clear") == {"judge": None}
    with pytest.raises(Invalid, match="the server has no default"):
        choose_judge(api, model="large")


def test_a_mistaken_base_url_is_explained(cli):
    def refusal(url):
        return cli.error("llm-providers", "add", url)

    assert (
        refusal("http://localhost/v1/chat/completions") == "give the base URL, http://localhost/v1"
    )
    assert "is not a URL" in refusal("localhost:8080")
    assert "may not hold credentials" in refusal("http://me:secret@localhost/v1")
    assert "sk-1" not in cli.error(
        "llm-providers", "add", "http://localhost", "--api-key-env", "sk-1"
    )


def test_rescoring_an_unchanged_run_costs_nothing(api, agent, model):
    assert judged(api, agent, model).judge.prompt_tokens == 100
    again = judged(api, agent, model)
    assert again.passed and again.judge == JudgeUsage("small", 0, 0, 0, 0, reused=True)
    assert len(model.requests) == 1
    judged(api, agent, model, {"rubric": ["Says when", "Is polite", "Is polite"]})
    judged(api, agent, model, answer="Later.")
    judged(api, agent, model, name="large")
    assert len(model.requests) == 4


def test_the_server_prices_the_judge_even_when_it_gives_no_verdict(api, agent, model):
    assert judged(api, agent, model, name=unique("unpriced")).judge.cost_usd is None
    one_call = 100 * 2.5e-6 + 20 * 10e-6
    assert judged(api, agent, model, name="gpt-4o").judge.cost_usd == pytest.approx(one_call)
    model.script += ["Hm.", "Hm."]
    broken = judged(api, agent, model, answer="Later.", name="gpt-4o")
    assert broken.judge.cost_usd == pytest.approx(2 * one_call)


def test_a_broken_reply_is_not_cached(api, agent, model):
    model.script += ["Hm.", "Hm."]
    assert isinstance(judged(api, agent, model), Errored)
    assert judged(api, agent, model).passed


def test_verdicts_belong_to_one_agent_and_go_with_their_run(cli, api, agent, model):
    other = api.post("/api/agents", {"name": unique("agent")})["ref"]
    judged(api, agent, model)
    judged(api, agent, model, answer="Later.", run_id="run-2")
    assert not judged(api, other, model).judge.reused
    assert cli.json("verdicts", "clear", agent, "--run", "run-1") == {"deleted": 1}
    assert judged(api, other, model).judge.reused
    assert judged(api, agent, model, answer="Later.").judge.reused
    assert not judged(api, agent, model).judge.reused


def test_a_server_run_uses_the_stored_key_and_no_clients_verdict(
    server, cli, api, agent, model, monkeypatch
):
    def on_the_server():
        judge = {"model": "small", "base_url": model.url, "effort": None}
        return score_on_server(server, agent, RUBRIC, "Soon.", judge)["rubric"]

    with pytest.raises(Forbidden, match="must be a registered LLM provider"):
        on_the_server()
    monkeypatch.setenv("PROVIDER_KEY", "sk-provider")
    cli.text("llm-providers", "add", model.url, "--api-key-env", "PROVIDER_KEY")
    assert cli.json("llm-providers", "add", f"{model.url}/")["has_key"]
    listing = cli.text("llm-providers", "list", "--json")
    assert model.url in listing and "sk-provider" not in listing

    judged(api, agent, model)
    assert not on_the_server().judge.reused
    assert model.headers[-1]["authorization"] == "Bearer sk-provider"
    assert on_the_server().judge.reused
    cli.text("llm-providers", "remove", model.url)
    assert "is not an LLM provider" in cli.error("llm-providers", "remove", model.url)


def test_a_schema_whose_property_pattern_backtracks_is_given_up_on(server, agent, monkeypatch):
    monkeypatch.setattr("evalkit.evaluators.patterns.MAX_SECONDS", 0.05)
    for keyword in ("additionalProperties", "unevaluatedProperties"):
        config = {"json_schema": {keyword: False, "patternProperties": {"^(a|a)+$": {}}}}
        scores = score_on_server(server, agent, config, '{"%s!": 1}' % ("a" * 60))
        assert scores["json_schema"].reason == "/^(a|a)+$/ took over 0.05 s; simplify its repeats"
