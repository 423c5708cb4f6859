"""Blocks as HTML, terminal text, JSON and SVG."""
