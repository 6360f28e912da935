from opwire_kernels.portable.elementwise import register_transcendental

for _name in ("sin", "cos", "tan", "sinh", "cosh"):
    register_transcendental(_name, _name)

for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    register_transcendental(f"a{_name}", f"arc{_name}")
