"""Examples that run from the root of the repository. They are not installed with spangate."""
