"""A rolling set of verified cases, with the bookkeeping that keeps it an honest test."""
