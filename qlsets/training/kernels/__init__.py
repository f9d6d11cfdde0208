"""The trainer's compiled inner loops."""
