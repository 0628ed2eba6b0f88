"""The regression gate: what got worse since a baseline."""
