"""Judging answers against known positions: runs, their figures, comparisons and the report."""
