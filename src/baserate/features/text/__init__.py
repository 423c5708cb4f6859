"""Free text: telling it from ids and categories, its hashed n-grams, and its templates."""
