"""`specrun inspect`, which lists a module's contents, and `specrun init`, which drafts a spec."""
