"""The warp-wide matrix instructions, with the fragment layouts and the rounding of an H100."""
