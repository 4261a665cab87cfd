"""JSON Schemas of a dataset's files, for editors. Lint checks more than they can."""

from evalkit.datasets.rules import MAX_TIMEOUT
from evalkit.domain.jsontext import Json
from evalkit.domain.shapes import ANY, DIALECT, NULL, NUMBER, TEXT, either, list_of, record
from evalkit.evaluators.config import evaluators_schema


def schemas() -> dict[str, Json]:
    """By kind of file."""
    label = either(TEXT, NUMBER)
    labels = either(label, list_of(label, empty=True))
    evaluators = evaluators_schema()
    evaluators["properties"] = {
        name: either(shape, NULL) for name, shape in evaluators["properties"].items()
    }
    shared: dict[str, Json] = {
        "tags": _about(labels, "Beside those that the file's folders give."),
        "timeout": _about(NUMBER | {"exclusiveMinimum": 0, "maximum": MAX_TIMEOUT}, "Seconds."),
        "evaluators": _about(evaluators, "How a run is scored. Null removes an inherited one."),
    }
    case = record(
        "id",
        closed=True,
        id=_about(label, "Unique in the dataset. In an overlay, the id of a case of its base."),
        input=_about(ANY, "What the agent is given. Every case but an overlay's needs it."),
        expected=_about(ANY, "A reference answer."),
        fixtures=_about(labels, "Keys of the files in fixtures.yaml that the agent is given."),
        **shared,
    )
    cases = list_of({"$ref": "#/$defs/case"}, empty=True)
    fixture = record(
        "key",
        "sha256",
        key=_about(TEXT, "The file's name in the fixtures folder."),
        sha256=TEXT | {"pattern": "^[0-9a-fA-F]{64}$"},
        context=_about(TEXT, "Describes the file to the agent and the judge."),
    )
    files: dict[str, Json] = {
        "case": {
            "anyOf": [cases, cases["items"], record("cases", cases=cases), NULL],
            "$defs": {"case": case},
        },
        "dataset": record(
            description=TEXT,
            extends=_about(TEXT, "Makes this dataset an overlay of that one."),
            defaults=_about(record(closed=True, **shared), "For every case of the dataset."),
        ),
        "fixtures": record(fixtures=list_of(fixture, empty=True)),
    }
    return {
        kind: {"$schema": DIALECT, "title": f"evalkit {kind} file"} | shape
        for kind, shape in files.items()
    }


def _about(shape: Json, description: str) -> Json:
    return shape | {"description": description}
