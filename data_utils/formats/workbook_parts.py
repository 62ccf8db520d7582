"""The files inside an xlsx workbook, which is a zip archive: find them, change some, and copy the rest."""

import io
import posixpath
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from .markup import BYTES_AS_TEXT, attribute, elements, with_attributes

CONTENT_TYPES = "[Content_Types].xml"


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


class Parts:
    """The parts of a workbook. Their names ignore letter case.

    Attributes:
        book: The name of the part that lists the sheets.
        changed: The new XML of a part, or None to leave the part out.
    """

    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._entries = {entry.filename.lower(): entry for entry in self._archive.infolist()}
        self.changed: dict[str, str | None] = {}
        (self.book,) = self.linked("", "officeDocument").values()

    def read(self, part: str) -> str:
        """Return the XML of a part, with the changes so far."""
        return self.changed.get(part) or self._archive.read(self._entries[part.lower()]).decode(BYTES_AS_TEXT)

    def _parse(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.read(part).encode(BYTES_AS_TEXT))

    def linked(self, part: str, kind: str) -> dict[str, str]:
        """Return the parts of one kind that `part` links to, by the id of each link."""
        if _links_of(part).lower() not in self._entries:
            return {}
        found = {}
        for link in self._parse(_links_of(part)):
            if link.attrib["Type"].endswith(f"/{kind}"):
                target = posixpath.join(posixpath.dirname(part), link.attrib["Target"])
                found[link.attrib["Id"]] = posixpath.normpath(target).lstrip("/")
        return found

    def find_sheet(self, name: str) -> tuple[int, str]:
        """Return the position of a sheet among the others, and its part."""
        sheets = self._parse(self.book).findall("{*}sheets/{*}sheet")
        position = [sheet.get("name") for sheet in sheets].index(name)
        (link,) = (value for key, value in sheets[position].items() if key.endswith("}id"))
        return position, self.linked(self.book, "worksheet")[link]

    def _remove_entries(self, part: str, element: str, key: str, ending: str) -> None:
        self.changed[part] = elements(element).sub(
            lambda found: "" if attribute(found, key).endswith(ending) else found[0], self.read(part)
        )

    def recalculate_on_opening(self) -> None:
        """Ask for all formulas to be calculated anew, and drop the list of their cells, which Excel then rebuilds."""
        self.changed[self.book] = elements("calcPr").sub(
            lambda found: with_attributes(found[0], fullCalcOnLoad=1), self.read(self.book)
        )
        for chain in self.linked(self.book, "calcChain").values():
            self.changed[chain] = None
            self._remove_entries(_links_of(self.book), "Relationship", "Type", "/calcChain")
            self._remove_entries(CONTENT_TYPES, "Override", "ContentType", ".calcChain+xml")

    def write(self, path: Path, sheet: str, sheet_xml: Iterable[str]) -> None:
        """Write the workbook with its changes, and with `sheet_xml` as the part `sheet`."""
        changed = {part.lower(): xml for part, xml in self.changed.items()}
        with path.open("wb") as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, entry in self._entries.items():
                if name == sheet.lower():
                    with archive.open(entry.filename, "w") as target:
                        target.writelines(piece.encode(BYTES_AS_TEXT) for piece in sheet_xml)
                elif name not in changed:
                    with self._archive.open(entry) as source, archive.open(entry.filename, "w") as target:
                        shutil.copyfileobj(source, target)
                elif xml := changed[name]:
                    archive.writestr(entry.filename, xml.encode(BYTES_AS_TEXT))
