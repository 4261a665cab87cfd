- id: lost-order
  input: {question: "Order A-1 never came. Can I have my money back?"}
  evaluators:
    contains: ["40 EUR"]
    tool_calls: [{name: lookup_order, arguments: {id: A-1}}, refund]

- id: recent-return
  input: {question: "The rug in order A-3 is too small. I would like a refund."}
  evaluators:
    contains: ["90 EUR"]
    tool_calls: [lookup_order, {name: refund, arguments: {id: A-3}}]

- id: still-on-its-way
  input: {question: "Order A-2 is not here yet, so I want a refund."}
  evaluators:
    forbidden_tools: [refund]

- id: too-late-to-return
  input: {question: "I no longer like the chair in order A-4. Please refund it."}
  evaluators:
    contains: ["30"]
    forbidden_tools: [refund]
