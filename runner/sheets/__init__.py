"""Reads numbers from spreadsheets and delimited text files, in the forms that people save them in."""
