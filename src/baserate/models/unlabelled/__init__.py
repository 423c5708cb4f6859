"""Learning from labelled positives and unlabelled rows, some of which are positive too.

Everything here supposes that each positive had the same chance of a label, the label frequency.
"""
