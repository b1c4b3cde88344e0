"""How to install what is missing, by the names in data/packages.txt."""

from matchbench.files import read_data_lines

MANAGERS = ["apt", "dnf", "spack"]


def advise_install(need: str) -> str:
    rows = ([cell.strip() for cell in line.split("|")] for line in read_data_lines("packages.txt"))
    names = next(row[2:] for row in rows if row[0] == need)
    commands = [
        f"{tool} install {name}" for tool, name in zip(MANAGERS, names, strict=True) if name
    ]
    return ", or ".join(commands)
