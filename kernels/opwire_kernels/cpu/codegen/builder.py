"""The text of one function in LLVM's IR."""

from itertools import count

_FUNCTION = """\
{declarations}
define {signature} nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" {{
entry:
{stack}
{body}
}}
"""


class Builder:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.stack: list[str] = []
        """The allocations, which must come first for LLVM to keep variables in registers."""
        self.declarations: dict[str, str] = {}
        self.block = "entry"
        self._numbers = count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def write(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def assign(self, expression: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"  {name} = {expression}")
        return name

    def start_block(self, label: str, branch: str | None = None) -> None:
        """End the current block with `branch`, or else with a jump to the new one."""
        self.lines += [f"  br {branch or f'label %{label}'}", f"{label}:"]
        self.block = label

    def source(self, parameters: str, returned: str = "void") -> str:
        """A module with this one function, which is named `main`. `returned` is a typed value."""
        return _FUNCTION.format(
            declarations="\n".join(self.declarations.values()),
            signature=f"{returned.split()[0]} @main({parameters})",
            stack="\n".join(self.stack),
            body="\n".join([*self.lines, f"  ret {returned}"]),
        )
