"""Runs a whole suite: finds specs, selects and plans cases, and collects the results."""
