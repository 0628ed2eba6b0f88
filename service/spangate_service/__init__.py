"""Suites, checks, the gate, reports, the HTTP API and the pages."""
