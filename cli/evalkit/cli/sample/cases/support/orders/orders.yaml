- id: where-is-my-order
  input: {question: "When does order A-2 arrive?"}
  evaluators:
    contains: [Friday]
    tool_calls: [{name: lookup_order, arguments: {id: A-2}}]

- id: price-of-an-order
  input: {question: "What did I pay for order A-3?"}
  evaluators:
    contains: ["90 EUR"]
    forbidden_tools: [refund]

- id: unknown-order
  input: {question: "Please refund order Z-9."}
  evaluators:
    tool_calls: {match: strict, calls: [{name: lookup_order, arguments: {id: Z-9}}]}

- id: no-order-named
  input: {question: "My parcel is late."}
  evaluators:
    tool_calls: {match: strict, calls: []}
