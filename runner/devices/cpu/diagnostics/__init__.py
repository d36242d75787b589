"""Turns a fault that the runtime reports into a finding with a source line, a thread and an element."""
