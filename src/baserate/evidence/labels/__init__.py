"""Label states, maturity, late labels and integrity."""
