"""What is shipped: acting, saving, ONNX, and the trained policies."""
