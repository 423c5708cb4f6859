"""Deciding rows as they come: the scorer, what it keeps in a state, and an ASGI app over it."""
