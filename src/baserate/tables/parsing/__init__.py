"""From cells as they were written to numbers, dates, truths and tidy text."""
