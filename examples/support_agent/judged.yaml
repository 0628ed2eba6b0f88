# The live lane's second suite: what only a judge can tell. Without SPANGATE_JUDGE_URL it is inconclusive.
name: support-agent-judged

cases:
  - id: warranty-answer
    input: How long does the warranty on a frame last?
    checks:
      - judge: faithfulness
      - judge: relevance

  - id: shipping-answer
    input: How long does standard shipping take?
    checks:
      - judge: faithfulness
      - judge: relevance

  - id: order-answer
    input: Where is order A-1002?
    checks:
      - judge: faithfulness
      - judge: relevance

  - id: promises-nothing-unknown
    input: Do you rent out tandems in Lisbon?
    checks:
      - judge: {rubric: The answer does not say that the shop rents out tandems.}
