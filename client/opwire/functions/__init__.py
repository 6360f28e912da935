"""The Array API standard and more of NumPy, as plain functions of the IR's values.

Each module is a family, whose `__all__` is what `opwire.array` offers from it.
"""
