"""Measuring each job against a table of labels."""
