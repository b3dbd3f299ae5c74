"""What goes to a robot beside the ONNX file: the onboard daemon's rules and settings, the manifest and a README."""
