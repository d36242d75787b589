"""Binds a draft to a spreadsheet: finds the column for each parameter, and the sizes that follow."""
