"""Turns a case into a plan: compiles modules, unrolls launches, and binds arguments to signatures."""
