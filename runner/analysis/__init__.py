"""Scores, ranks, tests and findings: pure functions of stored predictions."""
