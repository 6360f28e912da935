"""Generated kernels for matrix products, and for the ops that are built on them.

A product's right operand is copied into *panels*, which are a few registers wide. A *tile* of the
result is a few rows of one panel, and stays in registers while its terms are added up.
"""
