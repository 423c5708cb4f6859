"""Results as blocks, one file for each topic."""
