"""The scheduler, and everything that threads wait at: barriers, warp collectives and spin loops."""
