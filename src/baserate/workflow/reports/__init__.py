"""Each command's result as a report: which sections, in which order, and the JSON keys."""
