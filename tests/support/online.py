"""An agent with rules, and a judge whose every verdict costs ten cents."""

from evalkit.client.routes import path
from tests.support.server import eventually, unique
from tests.support.spans import Trace, Traced, assistant, user

POLITE = {"rubric": "It is polite"}


def use_judge(admin, model):
    name = unique("judge")
    admin.post("/api/llm-providers", {"base_url": model.url, "api_key": "the-stored-key"})
    admin.put("/api/judge-default", {"model": name, "base_url": model.url})
    admin.put(f"/api/prices/{name}", {"input": 1000, "output": 0})


def chat(session, answer=None, question="Hello?", **options):
    """Its answer is its own, so that no verdict comes from the cache."""
    trace, answer = Trace(**options), answer or f"Hello, {session}."
    trace.model([user(question)], assistant(answer), trace.agent(session, question, answer))
    return trace.spans


class Watched(Traced):
    def set(self, name, evaluators=None, **settings):
        body = {"evaluators": evaluators, "settle_seconds": 0} | settings
        return self.api.put(path("/api/agents/{}/rules/{}", self.agent, name), body)

    def rules(self):
        listed = self.api.get(path("/api/agents/{}/rules", self.agent))["rules"]
        return {rule["name"]: rule for rule in listed}

    def scores(self, run_id):
        """By rule, those that are not stale."""
        shown = self.api.get(path("/api/agents/{}/runs/{}", self.agent, run_id))
        return {each["rule"]: each for each in shown["online_scores"] if not each["stale"]}

    def scored(self, run_id, rule):
        return eventually(lambda: self.scores(run_id).get(rule))

    def catch_up(self, rule):
        """A rule scores in order, so once it has scored a new run it has passed all the others."""
        self.send(chat(last := unique("last")))
        return self.scored(last, rule)

    def close(self):
        for name in self.rules():
            self.api.delete(path("/api/agents/{}/rules/{}", self.agent, name))
        self.http.close()
