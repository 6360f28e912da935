"""The ops that have kernels, each with its shape rule and its gradient rule.

A composite that one of those rules needs, or that only gives a primitive its arguments, stands
beside it.
"""
