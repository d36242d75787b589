"""Mutation testing (`specrun mutate`): make small wrong changes to a kernel, and see if its spec fails."""
