"""The three tasks that can be scored, and the ways of scoring rewrites."""

from enum import StrEnum


class Task(StrEnum):
    DETECTION = "detection"
    CLASSIFICATION = "classification"
    MITIGATION = "mitigation"


class ScoringProfile(StrEnum):
    STANDARD = "standard"
    NLPCC2025 = "nlpcc2025"


# The field with a task's answer, as the shared task names it and as biasfix does.
FIELDS = {
    Task.DETECTION: ("is_biased", "biased"),
    Task.CLASSIFICATION: ("bias_labels", "labels"),
    Task.MITIGATION: ("edit_sentence", "rewrite"),
}
