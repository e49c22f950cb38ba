"""The subcommands, one to a module, each with `add_arguments(parser)` and `run(options)`.

A module's docstring is its line in the help. Help imports every module, so `run` imports whatever is slow.
"""

COMMANDS = ("fit", "predict", "compare", "evaluate", "explain", "suggest", "update")
