"""Recorded outputs: their store, how they are judged, and how they are written."""
