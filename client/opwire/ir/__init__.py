"""The intermediate representation (IR): one node type, which every front end lowers to."""
