"""A submission to NLPCC-2025 Shared Task 7."""
