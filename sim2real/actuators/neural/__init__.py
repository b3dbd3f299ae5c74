"""A drive that is a neural network, and the reader of its ONNX file."""
