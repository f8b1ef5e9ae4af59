"""What calamine does not tell: in xlsx a stray cell and formulas without a value, in ods merged cells."""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from diffbayes.errors import FormatError, counted

_CELL = rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>'
_FORMULA = _CELL + rb"\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def check_sheet(path: str, name: str) -> None:
    with ZipFile(path) as archive:
        book = archive.read("xl/workbook.xml")
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheet = next(sheet for sheet in fromstring(book).iterfind(".//{*}sheet") if sheet.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    place = f"{path}, sheet {name!r}"
    # Calamine takes memory for the whole rectangle around the cells.
    last_in_column = {cell[1]: (count, int(cell[2])) for count, cell in enumerate(re.finditer(_CELL, xml), 1)}
    count, height = max(last_in_column.values(), default=(0, 0))
    right = max(last_in_column, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(right[::-1]))
    if height * width > max(1_000_000, 100 * count):
        reason = f"with only {counted(count, 'cell')}, it reaches row {height:,} and column {right.decode()}"
        raise FormatError(f"{reason}; delete the stray cells, or pick another with `sheet`", place)

    saved = defaultdict(set)
    for formula in re.finditer(_FORMULA, xml) if re.search(rb"[<:]f[ >/]", xml) else ():
        is_empty_text = formula[3] == b"" and b't="str"' in formula[0]
        saved[formula[1].decode()].add(b"text" if is_empty_text else formula[3] or b"")
    for column, values in saved.items():
        # A program that cannot calculate saves 0 for each formula, and asks for a calculation on opening.
        if b"" in values or (values == {b"0"} and re.search(rb'fullCalcOnLoad="(1|true)"', book)):
            reason = f"the formulas in column {column} have no saved values"
            raise FormatError(f"{reason}; open the file in a spreadsheet program and save it", place)


def ods_merges(path: str, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and the last cell of each range that is merged over rows, as (row, column) from 0."""
    with ZipFile(path) as archive:
        xml = archive.read("content.xml")
    sheets = fromstring(xml).iter(f"{_ODS}table") if b"number-rows-spanned" in xml else ()
    top = 0
    for row in (row for s in sheets if s.get(f"{_ODS}name") == name for row in s.iter(f"{_ODS}table-row")):
        left = 0
        for cell in row:
            height, width = (int(cell.get(f"{_ODS}number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if height > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))
