"""Running agents: `spangate run` and the pytest fixture."""
