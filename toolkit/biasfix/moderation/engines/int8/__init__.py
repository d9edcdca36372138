"""The local engine's default path: int8 graphs on ONNX Runtime, with no torch."""

import os

# ONNX Runtime reads this when it is imported. Otherwise it stores a device id, and sends usage data.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
