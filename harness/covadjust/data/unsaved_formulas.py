"""Find the formulas that a program wrote and no spreadsheet has computed. Readers show them as empty cells, or as 0."""

import html
import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

_TAG = rb"(?:\w+:)?"
_CELL_WITH_FORMULA = re.compile(
    rb"<%sc ([^>]*)>\s*<%sf\b[^>]*?(?:/>|>([^<]*)</%sf>)\s*(?:<%sv\b[^>/]*>([^<]*)<)?" % ((_TAG,) * 4)
)
_ODS_SHEET = re.compile(rb'<table:table [^>]*?table:name="([^"]*)"')
_ODS_FORMULA = re.compile(rb"<table:table-cell ([^>]*table:formula=[^>]*?)(/?)>(</table:table-cell>)?")


class UnsavedFormula(NamedTuple):
    """The row and the column are counted from 0."""

    address: str
    row: int
    column: int
    is_aggregate: bool  # whether it reads a range, as a total does


def _sheet_part(archive: zipfile.ZipFile, workbook_part: PurePosixPath, workbook: bytes, sheet: str) -> str:
    (entry,) = (
        entry for entry in ElementTree.fromstring(workbook).iterfind(".//{*}sheet") if entry.get("name") == sheet
    )
    (key,) = (value for name, value in entry.attrib.items() if name.endswith("}id"))
    relations = archive.read(str(workbook_part.parent / "_rels" / f"{workbook_part.name}.rels"))
    (target,) = (entry.attrib["Target"] for entry in ElementTree.fromstring(relations) if entry.get("Id") == key)
    return str(workbook_part.parent / target).lstrip("/")


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def unsaved_in_xlsx(path: Path, sheet: str) -> list[UnsavedFormula]:
    """Those of a sheet. XlsxWriter saves 0 for every formula, and asks the spreadsheet to compute them on loading."""
    with zipfile.ZipFile(path) as archive:
        parts = {name.lower(): name for name in archive.namelist()}
        if "xl/workbook.xml" not in parts:  # a binary workbook, which only spreadsheets write
            return []
        workbook = archive.read(parts["xl/workbook.xml"])
        part = _sheet_part(archive, PurePosixPath(parts["xl/workbook.xml"]), workbook, sheet)
        xml = archive.read(parts[part.lower()])
    if not (b"f>" in xml or b"<f " in xml):
        return []
    cells = _CELL_WITH_FORMULA.findall(xml)
    asks_to_compute = re.search(rb'fullCalcOnLoad="(?:1|true)"', workbook)
    zeros_are_stand_ins = asks_to_compute and all(value in (b"", b"0") for _, _, value in cells)
    unsaved = []
    for attributes, formula, value in cells:
        is_saved_text = b't="str"' in attributes or b't="inlineStr"' in attributes
        if zeros_are_stand_ins or not (value or is_saved_text):
            address = re.search(r'\br="([A-Z]+)(\d+)"', attributes.decode())
            if address is not None:
                row, column = int(address[2]) - 1, _column_number(address[1])
                unsaved.append(UnsavedFormula(address[1] + address[2], row, column, b":" in formula))
    return unsaved


def has_unsaved_in_ods(path: Path, sheet: str) -> bool:
    """Whether a sheet has a formula with neither a value nor any text."""
    with zipfile.ZipFile(path) as archive:
        _, *pieces = _ODS_SHEET.split(archive.read("content.xml"))
    for name, xml in zip(pieces[::2], pieces[1::2], strict=True):
        if html.unescape(name.decode()) == sheet and b"table:formula=" in xml:
            cells = _ODS_FORMULA.findall(xml)
            return any((closes or closed) and b"value=" not in attributes for attributes, closes, closed in cells)
    return False
