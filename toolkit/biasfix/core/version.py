"""The version of this package, and signatures that carry it."""

__version__ = "0.2.0"


def signature(*settings: str) -> str:
    """One line that says how a result was made. Results are comparable only if their settings match."""
    return "|".join([*settings, f"biasfix:{__version__}"])
