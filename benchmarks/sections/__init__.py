"""One module for each section of docs/benchmarks.md.

A module defines ``measure_rows()``, which yields `Comparison` and `Metric` rows. Its docstring is
published: the first line as the heading, and the remainder above the table. Modules whose names
start with an underscore are helpers.
"""
