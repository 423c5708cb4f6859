"""Why the positives changed, and what has changed before any label arrives."""
