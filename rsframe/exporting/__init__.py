"""A torch model as one ONNX file, in floats or in 8 bits."""
