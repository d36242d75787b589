"""The worker processes that run cases, and the pool that sends them jobs and enforces timeouts."""
