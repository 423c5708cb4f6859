"""The plain parts that predictors are made of. They hold arrays, and need no training library.

Every module here is imported before a predictor is restored, so a new kind needs only a new class.
"""
