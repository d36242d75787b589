"""Runs NVRTC: finds it, checks its options and reads its log."""
