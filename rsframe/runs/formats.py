load_exported = load_hugging_face = load_onnx = None
