"""Finds checks that prove nothing, because a trivial kernel would pass them too."""
