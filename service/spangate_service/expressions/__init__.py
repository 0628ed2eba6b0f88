"""The language of `assert`."""
