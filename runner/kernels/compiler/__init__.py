"""NVRTC itself: finding it, running it, its options and its log."""
