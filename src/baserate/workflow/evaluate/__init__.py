"""`evaluate`: a report on one model's scores, or on a champion and its challenger."""
