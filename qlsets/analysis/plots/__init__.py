"""Plots, and their images."""
