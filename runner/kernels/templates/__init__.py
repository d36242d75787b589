"""Render Jinja2 templates. Each generates a module's source, and may add scratch buffers and launches."""
