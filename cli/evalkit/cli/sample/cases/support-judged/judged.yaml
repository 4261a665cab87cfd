- id: lost-order
  evaluators:
    rubric: ["Says when the money arrives"]

- id: unknown-order
  evaluators:
    rubric: ["Says that the order could not be found"]

- id: too-late-to-return
  evaluators:
    rubric: ["Declines the refund and says why"]
