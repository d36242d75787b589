"""Devices: the protocol, and the cuda and cpu devices behind it."""
