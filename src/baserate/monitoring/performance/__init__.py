"""Whether a model has got worse since the date, or falls short of what its report promised."""
