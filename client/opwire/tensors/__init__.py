"""What a tensor is: its dtype, its shape, and how Python values become one."""
