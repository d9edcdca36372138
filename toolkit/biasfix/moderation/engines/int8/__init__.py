"""The tuned CPU path: int8 graphs on ONNX Runtime, built without torch."""
