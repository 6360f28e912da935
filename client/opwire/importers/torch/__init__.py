"""Imports PyTorch modules, through `torch.export`."""
