"""Samplers for a table that stays on its engine. The smaller classes are sent to every batch."""
