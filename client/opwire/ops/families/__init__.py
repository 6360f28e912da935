"""What ND4J calls each op, how it passes the args, and the ops that only ND4J has."""
