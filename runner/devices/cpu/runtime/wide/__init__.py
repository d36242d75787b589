"""The runtime of the wide engine, which runs a warp at a time and blocks on all cores.

It reports nothing. Either it shows that a launch has no fault, warning or uninitialized read, so that its
results are those of the one-thread engine, or it gives up, and that engine runs the launch.
"""
