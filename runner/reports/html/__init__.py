"""The report for a browser: one page, with its style, script and data inside it."""
