"""Entries of the table that move data, steer control or make threads work together."""
