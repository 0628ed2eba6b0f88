"""Receives OTLP, and owns the span tables and the session index."""
