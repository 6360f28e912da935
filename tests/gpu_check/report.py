"""One report in Markdown, over the results of every part."""

from tests.gpu_check.parts import PASSED

_LINES_OF_A_FAILURE = 60


def render(results, gpu, versions):
    passed = sum(result.status == PASSED for result in results.values())
    verdict = "passed" if passed == len(results) else "NOT PASSED"
    packages = ", ".join(f"{name} {version}" for name, version in versions.items() if version)
    lines = ["# GPU check", "", f"- Machine: {gpu}", f"- Packages: {packages}"]
    if missing := [name for name, version in versions.items() if not version]:
        lines.append(
            f"- **Missing packages: {', '.join(missing)}.** Bring them as wheels in .gpu-wheels/. "
            "Where there is a network, `make gpu-wheels` fetches all but the numerical ones."
        )

    for name, result in results.items():
        output = result.output.splitlines()
        if name.startswith("benchmark") and result.status == PASSED:
            # A note that was printed between two rows would end the table.
            notes = [line.removeprefix("- ") for line in output if line and line[0] not in "#|"]
            rows = [line for line in output if line.startswith("|")]
            shown = [*[f"- {note}" for note in notes], "", *rows]
        elif result.status == PASSED:
            shown = [f"- {line}" for line in output if line.startswith("SKIPPED")]
        else:
            shown = output and ["```", *output[-_LINES_OF_A_FAILURE:], "```"]
        if shown:
            lines += ["", f"## {name}", "", *shown]

    lines += ["", "## Summary", "", "| Part | Result | Seconds | Detail |", "|---|---|---|---|"]
    lines += [
        f"| {name} | {result.status} | {result.seconds:.0f} | {result.summary} |"
        for name, result in results.items()
    ]
    lines += ["", f"**The check has {verdict}:** {passed} of {len(results)} parts passed."]
    return "\n".join(lines) + "\n"
