"""A shop's support agent with its cases, experiments and traffic: something for pages to show."""

import hashlib
import json
import random
import time

from evalkit.domain import jsontext, times
from tests.support.datasets import listed
from tests.support.spans import SECOND, Trace, Traced, assistant, result, user

ITEMS = ("kettle", "lamp", "rug", "chair", "teapot", "mirror", "clock", "vase")
KINDS = {
    "lost": ("refunds", "Order {order} never came. Can I have my money back?"),
    "return": ("refunds", "The {item} in order {order} is too small. I would like a refund."),
    "damaged": ("damage", "My {item} arrived in pieces (order {order}). What happens now?"),
    "twice": ("billing", "I was charged twice for order {order}. Please put that right."),
}
POLICY = b"Refunds are paid within five days."
PROMPT = (
    "You help a shop's customers. Look an order up before you speak of it. Refund an order only "
    "if it is lost, damaged, charged twice, or was delivered at most 30 days ago. Give amounts "
    "like 12 EUR, and always say when the money arrives."
)
CRITERION = "Says when the money arrives"


def shop_case(number):
    kind, item = list(KINDS)[number % 4], ITEMS[number // 4 % 8]
    tag, question = KINDS[kind]
    order, amount = f"A-{1040 + number}", f"{20 + number % 9 * 10} EUR"
    return {
        "id": f"{kind}-{item}" + (f"-{number // 32}" if number >= 32 else ""),
        "input": {"question": question.format(order=order, item=item), "order": order},
        "expected": f"I have refunded {amount} for your {item}. It arrives within five days.",
        "tags": [tag],
        "evaluators": {
            "contains": [amount],
            "tool_calls": [{"name": "lookup_order", "arguments": {"id": order}}, "refund"],
            "rubric": [CRITERION],
        },
    }


def conversation(session, case, start, flaw=None, model="gpt-4o-mini", more=None):
    """The trace and the answer. `flaw` is "refuses", "vague" or "tool"."""
    question, order = case["input"]["question"], {"id": case["input"]["order"]}
    answer = {
        "refuses": "I am sorry, but this order cannot be refunded.",
        "vague": case["expected"].partition(". ")[0] + ".",
        "tool": "Our payment system is not answering. Please try again later.",
    }.get(flaw, case["expected"])
    trace, named = Trace(start), {"llm.model_name": model, "llm.provider": "openai"}
    root = trace.agent(session, question, answer, more=more)
    history = [{"role": "system", "content": PROMPT}, user(question)]
    returns = {
        "lookup_order": {"id": order["id"], "paid": True, "days_ago": 12, "carrier": "post"},
        "refund": {"refund_id": 9007199254740993, "arrives_within_days": 5},
    }
    for name in ["lookup_order"] if flaw == "refuses" else returns:
        call = (f"{session}-{name}", name, order)
        trace.model(history, assistant(None, call), root, (420 * len(history), 24), named)
        broke = flaw == "tool" and name == "refund"
        returned = "the payment service timed out" if broke else json.dumps(returns[name])
        status = {"code": 2, "message": returned} if broke else None
        trace.tool(name, order, returned, root, {"tool.id": call[0]}, status=status)
        history += [assistant(None, call), result(call[0], returned)]
    trace.model(history, assistant(answer), root, (420 * len(history), 38), named)
    if flaw == "tool":
        root.status.code = 2
    return trace, answer


def _scores(case, flaw):
    def scored(passed, good, bad, **more):
        verdict = {"score": float(passed), "passed": passed, "reason": good if passed else bad}
        return {"status": "scored", **verdict, **more}

    [amount], refunded = case["evaluators"]["contains"], flaw != "refuses"
    rubric = scored(not flaw, "It gives five days.", "It never says when the money arrives.")
    criterion = {"text": CRITERION, "passed": rubric["passed"], "reason": rubric["reason"]}
    return {
        "contains": scored(refunded, f'found "{amount}"', f'the answer lacks "{amount}"'),
        "tool_calls": scored(refunded, "both calls were made", "refund was never called"),
        "rubric": rubric | {"criteria": [criterion], "judge": {"model": "judge"}},
    }


class Shop:
    """The agent `assistant` and the dataset `support`."""

    def __init__(self, api, workspace, cases=24):
        self.api, self.workspace = api, workspace
        self.agent = api.post("/api/agents", {"name": "assistant", "workspace": workspace})["ref"]
        self.dataset, self.traced = f"support@{workspace}", Traced(api, self.agent)
        self.cases = [shop_case(number) for number in range(cases)]
        self.sha256 = hashlib.sha256(POLICY).hexdigest()
        api.request("PUT", f"/api/fixtures/sha256/{self.sha256}", content=POLICY)
        fixture = {"key": "policy.txt", "sha256": self.sha256, "context": "The refund policy"}
        self.cases[0]["fixtures"] = [fixture]
        self._random = random.Random(1)
        self.sync()

    def sync(self):
        about = "Refunds, damage and billing, as customers ask about them"
        dataset = {"name": "support", "description": about, "cases": self.cases}
        self.api.post("/api/sync", {"workspace": self.workspace, "datasets": [dataset]})

    def review(self, api, decision, *ids, **more):
        hashes = listed(api, self.dataset)
        seen = [{"id": id, "review_hash": hashes[id]["review_hash"]} for id in ids]
        api.post(f"/api/datasets/{self.dataset}/review/{decision}", {"cases": seen, **more})

    def traffic(self, runs, days=14):
        """App runs, named `chat-0` and so on, newest first."""
        ages = sorted(self._random.triangular(0, days, 0) for _ in range(runs))
        now, spans = time.time_ns() - 60 * SECOND, []
        for number, age in enumerate(ages):
            flaw = self._random.choices([None, "refuses", "tool"], [14, 2, 1])[0]
            start, more = now - int(age * times.DAY), {"user.id": f"customer-{number % 300}"}
            case = self._random.choice(self.cases)
            spans += conversation(f"chat-{number}", case, start, flaw, more=more)[0].spans
            if len(spans) > 3000 or number == runs - 1:
                self.traced.send(spans)
                spans = []

    def start(self, repetitions=3, **setup):
        selection = {"agent": self.agent, "dataset": self.dataset}
        digest = self.api.post("/api/experiment-plans", selection)["digest"]
        setup |= {"driver": "sdk", "repetitions": repetitions}
        request = {"selection": selection, "digest": digest, "setup": setup}
        return self.api.post("/api/experiments", request)["experiment_id"]

    def record(self, id, slots, model="gpt-4o-mini"):
        """Each slot is a case, a repetition and a flaw. A run's id is `ID-CASE-REPETITION`."""
        hashes, runs, spans = listed(self.api, self.dataset), [], []
        for case, repetition, flaw in slots:
            run_id, now = f"{id}-{case['id']}-{repetition}", time.time_ns() - 60 * SECOND
            trace, answer = conversation(run_id, case, now, flaw, model)
            spans += trace.spans
            run = {"case_id": case["id"], "repetition": repetition, "run_id": run_id}
            run |= {"session_ids": [run_id], "traced": True, "spans": len(trace.spans)}
            run |= {"answer": answer, "started_at": times.to_iso(now)}
            run |= {"duration_seconds": self._random.uniform(3, 7), "scores": _scores(case, flaw)}
            runs.append(run | {"case_hash": hashes[case["id"]]["hash"]})
        self.traced.send(spans)
        wanted = {"runs": [{"session_ids": run["session_ids"]} for run in runs]}
        read = self.api.post(f"/api/agents/{self.agent}/sessions/read", wanted)["runs"]
        for run, session in zip(runs, read, strict=True):
            run["trajectory"] = session["trajectory"]
        self.api.post(f"/api/experiments/{id}/runs", {"attempt": 1, "runs": runs})

    def experiment(self, flaws, repetitions=3, model="gpt-4o-mini", **setup):
        """`flaws` gives a run's flaw from its case's number and its repetition."""
        id = self.start(repetitions, model=model, **setup)
        slots = [
            (case, repetition, flaws(number, repetition))
            for number, case in enumerate(self.cases)
            for repetition in range(1, repetitions + 1)
        ]
        for first in range(0, len(slots), 500):
            self.record(id, slots[first : first + 500], model)
        self.api.post(f"/api/experiments/{id}/finish", {"attempt": 1})
        return id

    def two_experiments(self):
        """The second mends the refusals, and makes one case worse."""

        def before(number, repetition):
            vague = number % 7 == 3 and repetition == 2
            return "refuses" if number % 2 else "vague" if vague else None

        def after(number, repetition):
            vague = number == 2 or (number % 7 == 3 and repetition == 2)
            return "vague" if vague else "refuses" if number == 9 else None

        return (
            self.experiment(before, git_branch="main", git_commit="4be1f09c77d2"),
            self.experiment(after, model="gpt-4o", git_branch="refunds", git_commit="a93c51e0b8f4"),
        )


def long_run(session, steps):
    """A trajectory of so many steps, nearly all with a tool call."""
    trace = Trace(time.time_ns() - 3 * steps * SECOND)
    root, history = trace.agent(session, "Check every order.", "All done."), []
    history.append(user("Check every order."))
    for number in range(steps - 2):
        call = (f"call-{number}", "lookup_order", {"id": f"A-{number}"})
        reply = assistant(f"Next I will look at order A-{number}.", call)
        returned = jsontext.as_text({"id": f"A-{number}", "notes": "Packed and sent. " * 20})
        trace.model(history[-4:], reply, root)
        trace.tool(*call[1:], returned, root, {"tool.id": call[0]})
        history += [reply, result(call[0], returned)]
    trace.model(history[-4:], assistant("All done."), root)
    return trace
