"""One module for each command: its docstring is its summary, and it has `add_arguments` and `run`.

A module imports nothing heavy until `run`, which returns the exit code.
"""
