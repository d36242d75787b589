"""`specrun mutate`: plant small bugs in a kernel, and see whether its spec notices."""
