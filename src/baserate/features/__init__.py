"""From typed columns to what a learner sees, and the checks on those columns."""
