"""Checks that apply a threshold to another library's score. Each library is an extra, imported on first use."""
