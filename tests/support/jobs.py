"""Input for long jobs."""

from support.samples import save, written


def corpus(path, count):
    """Few rows have words, so that a job has many batches and still ends soon."""
    sentences = iter(row["text"] for row in written("en"))
    return save(path, [{"id": n, "text": str(n) if n % 100 else next(sentences)} for n in range(count)])
