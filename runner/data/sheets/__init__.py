"""Columns of numbers from .csv, .tsv and .xlsx files, as people save them."""
