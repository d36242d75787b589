"""Runs one case on a device. This code runs in a worker process."""
