"""Foldboard from Python."""
