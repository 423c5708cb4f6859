"""How a model was tested, and what follows from the test."""
