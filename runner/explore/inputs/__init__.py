"""The inputs of a try: how they are described, drawn, and turned into a case."""
