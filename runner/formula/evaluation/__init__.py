"""Evaluates parsed formulas on the host."""
