"""The reference agent: support for a bicycle shop. docs/reference-agent.md describes it."""
