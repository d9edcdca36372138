"""The experts' vote."""
