"""Run candidates on the same folds, and say which differences the evidence supports."""
