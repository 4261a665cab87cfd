"""Every command that the docs, the skills or the help show is one that the CLI takes."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from evalkit.cli.main import app
from evalkit.client.skills import BUNDLED
from tests.support.cli import Cli

ROOT = Path(__file__).parents[2]
CLI = typer.main.get_command(app)
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *BUNDLED.rglob("*.md")]


def commands(group=CLI, names=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*names, name))
        else:
            yield (*names, name), command


def calls_in(script):
    """The arguments of each call of evalkit in shell text."""
    script = script.replace("\\\n", " ")
    before = r"(?:^\s*|\$ |\| |&& |; |\$\(|bin/|run: |uv run )(?:\w+=\S+ )*"
    for found in re.finditer(before + r"evalkit (.*)", script, re.M):
        # The words end at the shell's first operator, and a substitution is one word.
        text = re.sub(r"\$\([^()]*\)|\$\{\{.*?\}\}", "X", found[1])
        lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
        lexer.whitespace_split, words = True, []
        for word in lexer:
            if word and not word.strip("|&;<>()"):
                break
            words.append(word)
        yield words


def shown_in(markdown):
    """Each call, and whether it must be whole. Prose may name a command and no more."""
    for index, part in enumerate(
        re.split(r"^ *```(\w*)\n(.*?)^ *```", markdown, flags=re.M | re.S)
    ):
        if index % 3 == 0:
            for code in re.findall(r"`([^`]+)`", part):
                yield from ((words, False) for words in calls_in(" ".join(code.split())))
        elif index % 3 == 1:
            language = part
        elif language in ("bash", "sh", "console", "yaml"):
            yield from ((words, True) for words in calls_in(part))


def fault_in(words, whole):
    command, words = CLI, list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if (name := words.pop(0)) not in command.commands:
            return f'no command "{name}"'
        command = command.commands[name]
    if "--help" in words or "--version" in words[:1]:
        return None
    if not whole:
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        return f"no option {flags - known}" if flags - known else None
    if hasattr(command, "commands"):
        return "a group needs a command"
    try:
        command.make_context("evalkit", words)
    except typer.TyperException as error:
        return error.format_message()
    return None


def faults_in(calls):
    return {shlex.join(words): fault for words, whole in calls if (fault := fault_in(words, whole))}


def test_the_check_finds_each_kind_of_fault():
    page = (
        "Run `evalkit agnets list`, `evalkit sync\n--nope` or `evalkit summary`.\n"
        "```bash\necho | evalkit summary\nevalkit serve --http-port x  # wrong\nevalkit whoami\n```"
    )
    assert list(faults_in(shown_in(page))) == [
        "agnets list",
        "sync --nope",
        "summary",
        "serve --http-port x",
    ]


def test_every_command_has_help_json_and_an_example_of_itself():
    faults = {}
    for names, command in commands():
        calls = list(calls_in((command.epilog or "").partition("Example:")[2]))
        assert names in [tuple(words[: len(names)]) for words in calls], names
        assert command.help and any("--json" in each.opts for each in command.params), names
        texts = [command.help, *(getattr(each, "help", "") or "" for each in command.params)]
        faults |= faults_in([*((words, True) for words in calls), *shown_in("\n".join(texts))])
    assert faults == {}


@pytest.mark.parametrize("group", [(), ("review",)])
def test_a_list_of_commands_cuts_no_summary_short(group):
    listed = Cli().text(*group, "--help").partition("Commands:")[2]
    assert listed and "..." not in listed


def test_every_command_in_the_docs_and_skills_parses():
    shown = {page: list(shown_in(page.read_text())) for page in PAGES}
    assert sum(map(len, shown.values())) > 100
    faults = {str(page.relative_to(ROOT)): faults_in(calls) for page, calls in shown.items()}
    assert {page: found for page, found in faults.items() if found} == {}


def test_installed_skills_link_only_to_what_is_beside_them():
    installed = Cli().json("skills", "install", "--dir", "skills")
    assert len(installed["skills"]) == 5
    for name in installed["skills"]:
        text = Path("skills", name, "SKILL.md").read_text()
        assert text.startswith(f"---\nname: {name}\ndescription: ")
        for link in re.findall(r"\]\(([^)#]+)", text):
            assert Path("skills", name, link).exists(), (name, link)
    assert Path("skills/connect-traces/references/openinference.json").exists()
    assert Path("skills/evalkit-deployment/try/support_agent.py").exists()


@pytest.mark.parametrize("force", [False, True])
def test_installing_again_keeps_a_changed_file_unless_forced(force):
    cli, skill = Cli(), Path(".claude/skills/evalkit-usage/SKILL.md")
    cli.text("skills", "install")
    skill.write_text("Our own words")
    kept = cli.json("skills", "install", *["--force"] * force)["kept"]
    assert kept == ([] if force else ["evalkit-usage/SKILL.md"])
    assert (skill.read_text() == "Our own words") != force
