"""Figures for anyone's predictions, each with its interval and its do-nothing baseline."""
