"""The three tasks that can be scored, and the ways of scoring rewrites."""

from enum import StrEnum


class Subtask(StrEnum):
    DETECTION = "detection"
    CLASSIFICATION = "classification"
    MITIGATION = "mitigation"


class ScoringProfile(StrEnum):
    STANDARD = "standard"
    NLPCC2025 = "nlpcc2025"


# The field with a task's answer, as the shared task names it and as biasfix does.
FIELDS = {
    Subtask.DETECTION: ("is_biased", "biased"),
    Subtask.CLASSIFICATION: ("bias_labels", "labels"),
    Subtask.MITIGATION: ("edit_sentence", "rewrite"),
}
