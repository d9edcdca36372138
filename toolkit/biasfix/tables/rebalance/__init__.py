"""Making a training table fairer, by the strategies of Villarreal (2024)."""
