"""The built-in functions and operators. `catalog.py` lists their modules."""
