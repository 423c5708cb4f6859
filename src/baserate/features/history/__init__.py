"""Features from what each card, device or machine did before.

`planning` chooses a `Plan` from the training rows. `records` turns rows into arrays, and one kernel
replays them: `stream` for a whole table, and `state` from one run to the next.
"""
