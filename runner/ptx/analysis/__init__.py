"""Analyses of parsed PTX: control flow, the uses of registers, and data flow."""
