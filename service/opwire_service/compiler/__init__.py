"""Turns a program into a plan of kernel calls, for one backend and one set of input shapes."""
