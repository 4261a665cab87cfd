import io
import json

import msgspec
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from evalkit.client.judges import local_judge
from evalkit.client.routes import path
from evalkit.domain.atif import read_atif
from evalkit.domain.errors import Invalid
from evalkit.evaluators.judge import JudgeSettings
from evalkit.sdk import RunResult
from evalkit.services import redaction
from evalkit.services.redaction import Redactor, Rules
from evalkit.services.run_redaction import redact_artifact
from tests.support.datasets import write
from tests.support.experiments import Bench, case, model_call, one_database
from tests.support.harness import PDF, FakeHarness, HarnessBench
from tests.support.model import MockModel, ruling
from tests.support.scoring import score
from tests.support.server import unique
from tests.support.spans import Trace, any_value, assistant, key_values, order_lookup, user
from tests.support.stored import places_of

EMAIL = r"[\w.+-]+@[\w-]+\.\w+"


def redactor(keys=(), patterns=()):
    return Redactor(msgspec.json.encode(Rules(list(keys), list(patterns), "salt")))


def atif(text, secret):
    call = {"tool_call_id": "c1", "function_name": "find", "arguments": {"ssn": secret, "n": 1}}
    step = {"step_id": 2, "source": "agent", "message": "Done.", "tool_calls": [call]}
    step["observation"] = {"results": [{"source_call_id": "c1", "content": text}]}
    step["metrics"] = {"prompt_tokens": 2027, "prompt_token_ids": [1, 2]}
    asked = {"step_id": 1, "source": "user", "message": text, "timestamp": "2027-01-01T00:00:00Z"}
    agent = {"name": "support", "version": "1"}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": "s",
        "agent": agent,
        "steps": [asked, step],
    }


@pytest.fixture
def secret(cli, agent):
    """Text that the agent's rules redact as the value of `ssn`, or in an email address."""
    cli.text("data", "redact", agent, "--key", "ssn", "--pattern", EMAIL)
    return unique("secret")


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        (
            '{"SSN": "123", "n": 18446744073709551617}',
            '{"SSN":"[redacted]","n":18446744073709551617}',
        ),
        ('{"a": "{\\"ssn\\": 123}"}', '{"a":"{\\"ssn\\":\\"[redacted]\\"}"}'),
        (
            '{"user": {"address": {"lines": ["1 Lane"], "zip": 9}}}',
            '{"user":{"address":{"lines":["[redacted]"],"zip":"[redacted]"}}}',
        ),
        ('{"refresh_token": true, "tokens": 3}', '{"refresh_token":"[redacted]","tokens":3}'),
        ('["to:\\nren\\u00e9@shop.example"]', '["to:\\n[redacted]"]'),
        ('{"phone": 5550100123}', '{"phone":"[redacted]"}'),
        ('{ "untouched" : 1.0 }', '{ "untouched" : 1.0 }'),
        (
            '{"n": 1, "ssn": "12\\"3", "ssn": "45',
            '{"n": 1, "ssn": "[redacted]", "ssn": "[redacted]',
        ),
        ('{"a": "{\\"ssn\\": \\"123\\", \\"n', '{"a": "{\\"ssn\\": \\"[redacted]\\", \\"n'),
        (
            "{'ssn': '123', 'address': {'zip': [9]}, 'n': 1}",
            "{'ssn': '[redacted]', 'address': [redacted], 'n': 1}",
        ),
        ("Person(ssn=123, lessn=4)", "Person(ssn=[redacted], lessn=4)"),
        ("{'ssn': b'123', 'n': 1}", "{'ssn': b'[redacted]', 'n': 1}"),
        ("{'ssn': ('1', '2'), 'n': 1}", "{'ssn': [redacted], 'n': 1}"),
        ("Person(ssn=datetime.date(1990, 1, 2), n=4)", "Person(ssn=[redacted], n=4)"),
        ("SSN: (123) 45 6789\nPlan: gold", "SSN: [redacted]\nPlan: gold"),
        ("api_token: Bearer abc, n: 1", "api_token: [redacted], n: 1"),
        ("{'ssn': '', 'n': 1}", "{'ssn': '', 'n': 1}"),
        ("ssn=123 plan=gold", "ssn=[redacted] plan=gold"),
        (
            '[{"key": "ssn", "value": "123"}, {"key": "plan", "value": "gold"}]',
            '[{"key":"ssn","value":"[redacted]"},{"key":"plan","value":"gold"}]',
        ),
        (
            '{"ParameterValue": [1], "ParameterKey": "SSN"}',
            '{"ParameterValue":["[redacted]"],"ParameterKey":"SSN"}',
        ),
        (
            '{"user": [{"name": "address", "value": "1 Lane"}]}',
            '{"user":[{"name":"address","value":"[redacted]"}]}',
        ),
        ('[["ssn", "123"], ["plan", "gold"]]', '[["ssn","[redacted]"],["plan","gold"]]'),
        ('{"required": ["ssn", "plan"]}', '{"required": ["ssn", "plan"]}'),
        (
            '[{"key": "plan", "value": 1}, {"key": "ssn", "value": "12',
            '[{"key": "plan", "value": 1}, {"key": "ssn", "value": "[redacted]',
        ),
        (
            "[{'value': 1, 'name': 'n'}, {'value': '123', 'name': 'ssn'}]",
            "[{'value': 1, 'name': 'n'}, {'value': '[redacted]', 'name': 'ssn'}]",
        ),
        (
            "Field(name='ssn', value=123), Field(value=4)",
            "Field(name='ssn', value=[redacted]), Field(value=4)",
        ),
        ("[('plan', 'gold'), (b'ssn', b'123')]", "[('plan', 'gold'), (b'ssn', b'[redacted]')]"),
        (
            "- name: ssn\n  value: 12 3\n- name: n\n  value: 4",
            "- name: ssn\n  value: [redacted]\n- name: n\n  value: 4",
        ),
        ("- name: ssn\n- name: n\n  value: 4", "- name: ssn\n- name: n\n  value: 4"),
        ("run --ssn=123 --ssn 456 --no-ssn x", "run --ssn=[redacted] --ssn [redacted] --no-ssn x"),
        (
            "/a?user[ssn]=1&user%5Bssn%5D=2&n=3",
            "/a?user[ssn]=[redacted]&user%5Bssn%5D=[redacted]&n=3",
        ),
        (
            "**SSN**:\t123\nssn => '4' if ssn == 5",
            "**SSN**:\t[redacted]\nssn => '[redacted]' if ssn == [redacted]",
        ),
        ("<p><SSN>123</SSN><n>4</n><ssn/>5</p>", "<p><SSN>[redacted]</SSN><n>4</n><ssn/>5</p>"),
        (
            '<a:address kind="home" zip="9">\n <line>1 Lane</line>\n</a:address><n a="1"/>',
            '<a:address kind="[redacted]" zip="[redacted]">[redacted]</a:address><n a="1"/>',
        ),
        (
            "<ssn><![CDATA[1<2]]></ssn> <address><line>1 Lane</line><zip>9",
            "<ssn>[redacted]</ssn> <address>[redacted]",
        ),
        (
            '<input name="ssn" value="123"><field name="ssn">4</field>',
            '<input name="ssn" value="[redacted]"><field name="ssn">[redacted]</field>',
        ),
        (
            "<key>ssn</key>\n<string>123</string><key>n</key><string>4</string>",
            "<key>ssn</key>\n<string>[redacted]</string><key>n</key><string>4</string>",
        ),
        ("Usage: find <ssn> <plan>, with the <ssn>.", "Usage: find <ssn> <plan>, with the <ssn>."),
    ],
)
def test_text_is_redacted_however_it_is_written_and_only_once(sent, stored):
    rules = redactor(["ssn", "user.address", "*_token"], [EMAIL, r"\d{10}\b(?<!\d{11})", "acted"])
    assert rules.value(sent) == stored
    assert rules.value(stored) == stored


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        (
            '\ufeffname,"SSN"\r\n"Lee, A",123\r\nB\r\n',
            '\ufeffname,SSN\r\n"Lee, A",[redacted]\r\nB\r\n',
        ),
        ("name,ssn,n\nLee, A,123,1\n", "name,ssn,n\nLee,[redacted],[redacted],1\n"),
        ("\nname,ssn\nLee,123\n", "\nname,ssn\nLee,[redacted]\n"),
        ("sep=;\rname;ssn\rLee;123\r", "sep=;\rname;ssn\rLee;[redacted]\r"),
        ("a, b, c;ssn\nLee;123\n", "a, b, c;ssn\nLee;[redacted]\n"),
        ('n,sent\n1,"{""ssn"": ""123""}"\n', 'n,sent\n1,"{""ssn"":""[redacted]""}"\n'),
        ("ssn\tplan\n123\tgold\n", "ssn\tplan\n[redacted]\tgold\n"),
        ('{"to": "\\u0061@b.example"}\n{"n": 1}\n', '{"to":"[redacted]"}\n{"n": 1}\n'),
        ('{\n "ssn": 1\n}', '{"ssn":"[redacted]"}'),
        ("\ufeff# Nothing\r\nto hide, here", "\ufeff# Nothing\r\nto hide, here"),
    ],
)
def test_an_artifact_is_redacted_in_its_own_format(sent, stored):
    assert redact_artifact(io.BytesIO(sent.encode()), redactor(["ssn"], [EMAIL])) == stored.encode()


@pytest.mark.parametrize(
    "sent", ["ssn=1".encode("utf-16"), "ssn=1".encode("utf-16-le"), b"%PDF\xff"]
)
def test_an_artifact_that_cannot_be_searched_is_refused(sent):
    with pytest.raises(Invalid, match="not UTF-8 text"):
        redact_artifact(io.BytesIO(sent), redactor(["ssn"]))


def test_a_table_whose_quote_is_never_closed_is_refused():
    with pytest.raises(Invalid, match="cannot be read as a table"):
        redact_artifact(io.BytesIO(b'name\tssn\n"Lee\t123\nRoe\t456\n'), redactor(["ssn"]))


def test_a_key_covers_all_below_it_however_deep():
    deep = {"x" * 200: {"y" * 200: {"z" * 200: "held"}}}
    assert "held" not in str(redactor(["ssn"]).value({"ssn": deep}))
    assert redactor(["ssn"]).value({"other": deep}) == {"other": deep}


def test_a_trajectory_stays_valid_and_keeps_its_figures():
    redacted = redactor(["source", "arguments"], [r"\d+"]).trajectory(atif("Order 7", "x"))
    asked, step = read_atif(json.dumps(redacted))["steps"]
    assert (asked["message"], asked["timestamp"][:4]) == ("Order [redacted]", "2027")
    assert step["tool_calls"][0]["arguments"] == {"ssn": "[redacted]", "n": "[redacted]"}
    assert (
        step["observation"]["results"][0]["source_call_id"]
        == (step["tool_calls"][0]["tool_call_id"])
    )
    assert step["metrics"] == {"prompt_tokens": 2027}


def test_text_that_a_slow_pattern_cannot_search_is_redacted_whole(monkeypatch):
    monkeypatch.setattr(redaction, "MAX_SECONDS", 0.02)
    monkeypatch.setattr(redaction, "_SECONDS_ONCE_SLOW", 0.002)
    rules = redactor(patterns=["(a|aa)+$"])
    assert rules.value(["a" * 60 + "!", "fine"]) == ["[redacted]", "fine"]
    with pytest.raises(Invalid, match=r"pattern /\(a\|aa\)\+\$/ is too slow"):
        rules.value(["a" * 60 + "!" * n for n in range(2, 40)])


def test_rules_are_added_removed_and_checked(cli, agent):
    cli.text("data", "redact", agent, "--key", "ssn", "--key", "email")
    cli.text("data", "redact", agent, "--pattern", r"\d{16}")
    assert cli.text("data", "redact", agent, "--key", "ssn", "--remove").splitlines()[1:] == [
        "Redacted keys      email",
        r"Redacted patterns  /\d{16}/",
        "App runs are kept  for ever",
    ]
    for rule, message in [
        (("--pattern", "(a"), "is not a regular expression: missing )"),
        (("--pattern", "(?au)x"), "is not a regular expression"),
        (("--pattern", "a*"), "matches empty text"),
        (("--pattern", "(a{9999}){9999}"), "repeats too often"),
        (("--key", "a*b"), "is not a key"),
        (("--key", "ssn", "--remove"), "is not among the keys"),
    ]:
        assert message in cli.error("data", "redact", agent, *rule)
    assert cli.json("data", "policy", agent)["keys"] == ["email"]


def test_nothing_of_an_export_or_import_is_stored_unredacted(cli, server, traced, secret):
    email, trace = f"{secret}@shop.example", Trace()
    held = {"ssn": secret, "nested": {"ssn": [secret]}, "raw": email.encode(), email: 1}
    held |= {"form.0.value": secret, "form.0.name": "ssn", "pairs": [["ssn", secret]]}
    held |= {"fields": [{"key": "ssn", "value": secret}], "xml": f"<ssn>{secret}</ssn>"}
    parts = {
        "events": [{"name": email, "attributes": key_values(held)}],
        "links": [{"attributes": key_values(held)}],
        "status": {"message": email},
    }
    root = trace.agent("s1", f"I am {email}", "Noted.", more=held, **parts)
    trace.model([user(f"I am {email}")], assistant(None, ("c", "find", {"ssn": secret})), root)
    trace.tool("find", {"ssn": secret}, email, root).name = email
    traced.send(trace.spans, held)
    record = {"trace_id": trace.id, "span_id": root.span_id, "attributes": key_values(held)}
    logs = [{"log_records": [record | {"body": any_value(body)} for body in (email, held)]}]
    body = ExportLogsServiceRequest(resource_logs=[{"scope_logs": logs}]).SerializeToString()
    assert traced.post(body, "/v1/logs").status_code == 200
    file = write("run.json", json.dumps(atif(email, secret)))
    cli.text("traces", "import", traced.agent, file)

    assert places_of(server, secret) == set()
    for run_id, question in (("s1", "I am [redacted]"), ("s", "[redacted]")):
        asked, step = traced.trajectory(run_id)["steps"][:2]
        assert asked["message"] == question
        assert step["tool_calls"][0]["arguments"]["ssn"] == "[redacted]"


def test_redacted_ids_still_tell_sessions_and_users_apart(server, traced, secret):
    first, second = (f"{secret}-{n}@shop.example" for n in (1, 2))
    for email in (first, first, second):
        traced.send(order_lookup(f"chat/{email}", more={"user.id": email}).spans)
    said = {"session_id": f"chat/{second}", "user": second, "comment": second, "rating": 0}
    traced.api.post("/api/feedback", {"agent": traced.agent, **said})
    assert [run["spans"] for run in traced.runs(feedback="negative")] == [4]
    assert places_of(server, secret) == set()
    runs = traced.runs()
    assert sorted(run["spans"] for run in runs) == [4, 8]
    assert len({run["user"] for run in runs}) == 2


def test_nothing_of_an_experiment_is_stored_unredacted(api, server, agent, secret):
    bench, email = Bench(api, agent), f"{secret}@shop.example"
    tracer = bench.tracer()

    def task(given):
        if given["question"] == "crash":
            raise ValueError(email)
        if given["question"] == "traced":
            return model_call(tracer, email)
        return RunResult(f"Mail {email}", output={"ssn": secret}, trajectory=atif(email, secret))

    own = case("own", contains=["@shop"], json_schema={"properties": {"ssn": {"type": "null"}}})
    bench.write(case("crash", "crash"), case("traced", "traced", equals="no"), own)
    runs = bench.runs(bench.run(task))
    verdict = {"run_id": "r", "verdict": {"passed": True, "reason": email}}
    api.put(f"/api/agents/{agent}/verdicts/{'0' * 64}", verdict)

    assert places_of(server, secret) == set()
    assert (runs["own"]["answer"], runs["own"]["output"]) == (
        "Mail [redacted]",
        {"ssn": "[redacted]"},
    )
    assert runs["own"]["scores"]["contains"]["passed"]
    assert runs["traced"]["trajectory"]["steps"][-1]["message"] == "[redacted]"


@one_database
@pytest.mark.parametrize("answer", ['{{"ssn": "{}"}}', "<ssn><part>{}</part></ssn>"])
def test_a_judges_cached_reason_loses_the_values_that_it_quotes(api, server, agent, secret, answer):
    with MockModel(respond=lambda request: ruling("pass", f"It gives {secret} in full.")) as model:
        for _ in range(2):
            judge = local_judge(api, agent, JudgeSettings("small", model.url), None)
            scored = score({"rubric": "Gives the number"}, answer.format(secret), judge=judge)
    blind = {"run_id": "r", "verdict": {"passed": True, "reason": secret}}
    api.put(f"/api/agents/{agent}/verdicts/{'0' * 64}", blind)

    assert (len(model.requests), scored.passed) == (1, True)
    assert scored.criteria[0].reason == "It gives [redacted] in full."
    assert places_of(server, secret) == set()


@one_database
def test_nothing_that_a_harness_gives_the_server_is_stored_unredacted(api, cli, server, dev):
    secret = unique("secret")
    email = f"{secret}@shop.example"
    with FakeHarness() as harness:
        bench = HarnessBench(api, cli, harness.url, dev)
        cli.text("data", "redact", bench.agent, "--key", "ssn", "--pattern", EMAIL)
        harness.script = {
            "trajectory": [{"body": atif(email, secret)}],
            "files": [{"body": {"files": [{"path": f"out/{email}", "size": 9}]}}],
            "file": [{"body": f"<ssn>{secret}</ssn>".encode()}, {"body": PDF + secret.encode()}],
        }
        ended = {"status": "completed", "answer": f"Done, {email}"}
        ended["artifacts"] = [{"path": f"out/{email}"}, {"path": "scan.pdf"}]
        harness.status = lambda run: {"run_id": run.id, **ended}
        bench.write({"id": "late", "input": {"q": "When?"}, "evaluators": {"contains": "Done"}})
        cli.text("sync", "--workspace", dev)
        run = bench.runs(bench.run())["late"]
    assert places_of(server, secret) == set()
    assert (run["answer"], run["artifacts"][0]["path"]) == ("Done, [redacted]", "out/[redacted]")
    assert run["trajectory"]["steps"][0]["message"] == "[redacted]"
    files = path("/api/agents/{}/runs/{}/files/{}", bench.agent, run["run_id"], "out/[redacted]")
    assert api.request("GET", files).content == b"<ssn>[redacted]</ssn>"
    assert run["artifacts"][1]["error"].endswith("is not UTF-8 text cannot be searched")
    assert run["scores"]["contains"]["passed"]
