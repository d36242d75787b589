"""The formula language.

Text becomes a tree in `parsing`. `evaluation` computes the tree's value with the operators and functions in
`library`, and `cuda` translates it into the steps of a kernel.
"""
