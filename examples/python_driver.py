"""A driver written in Python: text files as a table of their lines, a partition for each file.

A package offers it to every user, and to the `sourcebook` command, with an entry point:

    [project.entry-points."sourcebook.drivers"]
    lines = "python_driver:Lines"
"""

from pathlib import Path

import sourcebook as sb


class Lines(sb.Driver):
    """The lines of text files."""

    def __init__(self, paths: list[str], encoding: str = "utf-8") -> None:
        self.paths = [Path(path) for path in paths]
        self.encoding = encoding

    def schema(self) -> sb.TableSchema:
        columns = {"file": "string", "number": "int64", "text": "string"}
        return sb.TableSchema(columns, npartitions=len(self.paths))

    def read_partition(self, index: int) -> dict[str, object]:
        path = self.paths[index]
        lines = path.read_text(self.encoding).splitlines()
        return {"file": [path.name] * len(lines), "number": range(1, len(lines) + 1), "text": lines}


if __name__ == "__main__":
    sb.register_driver("lines", Lines)
    source = sb.open(Path(__file__).parent / "*.rs", driver="lines")
    print(source.read(rows=slice(3), columns=["file", "number"]))
    sb.check_conformance(source)
