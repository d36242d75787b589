"""The worker processes that run cases, and the pool that feeds and watches them."""
