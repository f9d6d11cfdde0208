"""Running inputs: scripts from the command line, and the REPL's loop and commands."""
