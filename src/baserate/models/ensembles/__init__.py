"""Ensembles whose members each see a balanced draw of the rows."""
