"""The instructions for data movement, control flow and synchronization."""
