"""`specrun explore`: search the domain that `vary` gives for an input that breaks a kernel."""
