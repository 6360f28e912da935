"""The CUDA kernels beside their peers, on tensors that are already on the GPU."""
