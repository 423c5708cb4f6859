"""Training on free text: logistic regression on hashed n-grams, scored out of fold."""
