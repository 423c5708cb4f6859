"""Why a model gives the probabilities that it does."""
