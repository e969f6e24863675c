"""The static runtime's Python side: it records one call of a model, which C++ plans and runs."""
