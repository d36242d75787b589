"""Editing a spec through forms. Each edit changes only its own characters of the text."""
