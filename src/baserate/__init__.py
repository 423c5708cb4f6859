"""Classification where the event is rare."""

__version__ = "0.1.0"
