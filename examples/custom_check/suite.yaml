name: refunds
checks:
  - tool_called: issue_refund
  - refund_total: 1800
