"""The steps of scripts/build_default_model.py."""
