- id: ship-date
  input: {question: "Which day is it that B-2 ships?"}
  fixtures: [orders.txt]
  evaluators:
    contains: [Friday]
    tool_calls: {calls: [{name: search_files}]}
    artifact_content: {path: answer.md, contains: [Friday]}

- id: no-files
  input: {question: "Where is order C-3?"}
  evaluators:
    contains: [could not find]
    artifact_exists: [answer.md]
