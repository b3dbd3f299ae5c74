import sim2real  # noqa: F401  It turns ONNX Runtime's telemetry off, before any test imports that.
