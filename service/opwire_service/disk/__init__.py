"""The state folder. It stores records and bytes, and knows nothing of tensors or graphs."""
