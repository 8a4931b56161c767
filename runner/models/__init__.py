"""Estimators, preprocessing, tuning, and fits that several rows share."""
