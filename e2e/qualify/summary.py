"""Formats the kit's figures as text."""


def section(title, figures):
    lines = [f"  {name}: {show(value)}" for name, value in figures.items()]
    return "\n".join([title, *lines, ""])


def show(value):
    if value is None:
        return "not available"
    if isinstance(value, dict):
        return table(value)
    if isinstance(value, list):
        return ", ".join(show(item) for item in value)
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value)


def table(phases):
    """Takes a row for each phase. A row maps the name of a column to a pair of figures."""
    first_row = next(iter(phases.values()))
    lines = [["phase", *first_row.keys()]]
    for name, row in phases.items():
        cells = [f"{number(left)} / {number(right)}" for left, right in row.values()]
        lines.append([name, *cells])

    widths = [max(len(cell) for cell in column) for column in zip(*lines)]
    text = ""
    for line in lines:
        padded = [cell.ljust(width) for cell, width in zip(line, widths)]
        text += "\n    " + "  ".join(padded).rstrip()
    return text


def number(figure):
    if figure is None:
        return "-"
    return f"{figure:.2f}" if figure < 1e4 else f"{figure:.3g}"
