"""Tables and text in a Word document, which python-docx writes."""

import io
from collections.abc import Iterable
from typing import Any

from covadjust.data.extras import require
from covadjust.results.export import INDENT, PaperTable, one_line

_TEXT_WIDTH, _PER_CHARACTER, _PADDING = 7.3, 0.062, 0.17  # inches
_LONGEST_NAME = 28  # characters before a row's name wraps


def _widths(table: PaperTable) -> list[float]:
    """Each column fits its cells and its heading's longest word, or shrinks with the others to fit the page."""
    widths = []
    for position, heading in enumerate(table.header):
        texts = [*heading.split(), *(row[position] for row in table.rows)]
        widths.append(_PADDING + _PER_CHARACTER * min(max(map(len, texts), default=0) + 1, _LONGEST_NAME))
    return [width * min(_TEXT_WIDTH / sum(widths), 1) for width in widths]


class WordDocument:
    """An empty document, to be filled from the top."""

    def __init__(self) -> None:
        self._docx = require("docx", "files", "Writing a Word document")
        self._document = self._docx.Document()
        self._document.core_properties.author = self._document.core_properties.comments = ""
        self._document.styles["Normal"].font.name = "Calibri"
        section = self._document.sections[0]
        section.left_margin = section.right_margin = self._docx.shared.Inches(0.6)

    def heading(self, text: str, level: int) -> None:
        """Level 0 is the document's title."""
        self._document.add_heading(one_line(text), level)

    def paragraphs(self, texts: Iterable[str], style: str | None = None) -> None:
        """`style` is one of Word's, such as "List Bullet"."""
        for text in texts:
            self._document.add_paragraph(one_line(text), style)

    def picture(self, png: bytes, caption: str) -> None:
        """At the width of the text, unless it would then be taller than a page."""
        picture = self._document.add_picture(io.BytesIO(png), self._docx.shared.Inches(6.5))
        shrink = min(self._docx.shared.Inches(8.2) / picture.height, 1)
        picture.width, picture.height = int(picture.width * shrink), int(picture.height * shrink)
        self.paragraphs([caption], "Caption")

    def _write(self, paragraph: Any, text: str) -> None:
        paragraph.add_run(one_line(text)).font.size = self._docx.shared.Pt(8)
        if text.startswith(INDENT):
            paragraph.paragraph_format.left_indent = self._docx.shared.Pt(10)

    def table(self, table: PaperTable) -> None:
        """With rules above and below, and a header that repeats on each page."""
        self._document.add_paragraph(one_line(table.title), "Caption").paragraph_format.keep_with_next = True
        grid = self._document.add_table(0, len(table.header), "Light Shading")
        qualified = self._docx.oxml.ns.qn
        look = grid._tbl.tblPr.find(qualified("w:tblLook"))  # python-docx has no names for these switches
        look.attrib.update({qualified("w:firstColumn"): "0", qualified("w:noHBand"): "1", qualified("w:val"): "0620"})
        grid.autofit = False
        for column, inches in zip(grid.columns, _widths(table), strict=True):
            column.width = self._docx.shared.Inches(inches)
        for texts in [table.header, *table.rows]:
            for cell, text, is_text in zip(grid.add_row().cells, texts, table.is_text, strict=True):
                self._write(cell.paragraphs[0], text)
                if not is_text:
                    cell.paragraphs[0].alignment = self._docx.enum.text.WD_ALIGN_PARAGRAPH.RIGHT
        grid.rows[0]._tr.get_or_add_trPr().append(self._docx.oxml.OxmlElement("w:tblHeader"))
        self._write(self._document.add_paragraph(), " ".join(table.notes))

    def content(self) -> bytes:
        """The .docx file."""
        file = io.BytesIO()
        self._document.save(file)
        return file.getvalue()
