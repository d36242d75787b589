"""`specrun ui`: a local web server, and the page in `static/` that it serves."""
