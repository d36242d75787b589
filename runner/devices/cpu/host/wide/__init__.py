"""Set up the wide engine's memory for a launch, and run its blocks on the host's cores."""
