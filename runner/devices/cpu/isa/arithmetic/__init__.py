"""Register-to-register instructions, whose results match an H100's bit for bit."""
