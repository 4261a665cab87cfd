from pathlib import Path

import pytest

from evalkit.client.project import Project
from evalkit.domain.errors import Invalid
from tests.support.datasets import write

JUDGE = "https://llm.example.com"


@pytest.fixture(autouse=True)
def project_file():
    write(
        "evalkit.yaml",
        f"""
        cases: eval/cases
        credentials:
          agents:
            myagent: env:AGENT_KEY
          evaluators:
            check@writer: env:CHECK_KEY
          llm_providers:
            {JUDGE}/: env:JUDGE_KEY
            http://localhost:11434/v1:
        """,
    )


def test_the_file_is_found_from_a_subfolder_and_its_paths_are_relative_to_it(monkeypatch, tmp_path):
    Path("src/deep").mkdir(parents=True)
    monkeypatch.chdir("src/deep")
    assert (Project.find().cases, Project.find().fixtures) == (tmp_path / "eval/cases", None)


def test_keys_come_from_the_environment_before_dotenv(monkeypatch):
    write(
        ".env", b"\xef\xbb\xbfAGENT_KEY=from-file\r\nexport CHECK_KEY='a${b}c'\r\nJUDGE_KEY=no\r\n"
    )
    monkeypatch.setenv("JUDGE_KEY", "from-environment")
    project = Project.find()
    assert project.agent_key("myagent@writer") == "from-file"
    assert project.evaluator_key("check@writer") == "a${b}c"
    assert project.provider_key(JUDGE) == "from-environment"


def test_no_entry_means_no_key_except_for_a_judge():
    project = Project.find()
    assert project.agent_key("other@writer") is None
    assert project.provider_key("http://localhost:11434/v1") is None
    with pytest.raises(Invalid, match=r"^no credentials\.llm_providers entry for https://other;"):
        project.provider_key("https://other")
    with pytest.raises(Invalid, match=r"^AGENT_KEY is empty or not set"):
        project.agent_key("myagent@writer")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "credentials:\n  judges: {}",
            "evalkit.yaml:2: credentials.judges was renamed to credentials.llm_providers; "
            "use the new name",
        ),
        (
            "credentials:\n  agents:\n    myagent: sk-secret",
            'evalkit.yaml:3: the entry for "myagent" must be `env:NAME`, never the key itself; '
            "put the key in the environment or in .env",
        ),
        ("fixture: files", 'evalkit.yaml:1: unknown key "fixture"; did you mean "fixtures"?'),
    ],
)
def test_a_wrong_file_fails_to_load(text, message):
    write("evalkit.yaml", text)
    with pytest.raises(Invalid) as refusal:
        Project.find()
    assert str(refusal.value) == message


def test_a_second_settings_file_is_not_passed_over():
    write("evalkit.yaml", "cases: cases")
    write("evalkit.yml", "gate: {min_pass_rate: 1}")
    with pytest.raises(Invalid, match=r"evalkit\.yaml and evalkit\.yml are both here; keep one"):
        Project.find()
