cases: cases
fixtures: fixtures
credentials:
  agents:
    notes: env:HARNESS_API_KEY
