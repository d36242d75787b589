"""Reads columns of numbers from .csv, .tsv and .xlsx files."""
