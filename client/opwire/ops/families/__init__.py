"""What ND4J calls each op, how it passes the args, and the ops that only ND4J has.

An op needs no `declare` if its class is its name in PascalCase, and all else is the default.
"""
