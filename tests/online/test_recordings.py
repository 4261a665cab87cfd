from tests.support.experiments import one_database
from tests.support.model import MockModel, Raw
from tests.support.online import Watched
from tests.support.recordings import RECORDINGS


@one_database
def test_evaluators_get_the_last_question_and_answer_of_every_recorded_run(api, dev):
    watched = Watched(api, api.post("/api/agents", {"name": "support", "workspace": dev})["ref"])
    for recording in RECORDINGS:
        for body, route, content_type in recording.requests():
            watched.post(body, route, content_type=content_type).raise_for_status()
    with MockModel(respond=lambda request: Raw({"score": 1})) as checker:
        api.post("/api/evaluators", {"name": "check", "workspace": dev, "endpoint": checker.url})
        watched.set("checked", {"custom": "check"}, since="2020-01-01")
        watched.catch_up("checked")
    watched.close()
    sent = {request["case"]["id"]: request for request in checker.requests}
    for recording in RECORDINGS:
        request, truth = sent[recording.run_id], recording.expected()
        if "user_messages" in truth:
            assert request["case"]["input"]["question"] == truth["user_messages"][-1], (
                recording.name
            )
        if "final_answer" in truth:
            assert (request["run"]["answer"] or "").strip() == truth["final_answer"], recording.name
