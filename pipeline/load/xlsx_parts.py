"""An Excel workbook is a zip file of XML parts (ECMA-376). These are all but its rows."""

import zipfile
from pathlib import Path

# A cell's attribute that picks one of `cellXfs` below.
BOLD, DAY, MOMENT, WHOLE = (f' s="{number}"' for number in range(1, 5))

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_ROLES = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MEDIA = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_CONTENT_TYPES = f"""<Types xmlns="{_SCHEMAS}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="{_MEDIA}.sheet.main+xml"/>
<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_MEDIA}.worksheet+xml"/>
<Override PartName="/xl/styles.xml" ContentType="{_MEDIA}.styles+xml"/>
</Types>"""
_STYLES = f"""<styleSheet {_MAIN}>
<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="5"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/>
<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="1" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>"""


def column_letters(number: int) -> str:
    """A for 1, Z for 26, AA for 27."""
    before, last = divmod(number - 1, 26)
    return (column_letters(before) if before else "") + chr(ord("A") + last)


def sheet_start(columns: int, rows: int) -> bytes:
    """The sheet up to its first row. Its length does not depend on `rows`."""
    size = f'ref="A1:{column_letters(columns)}{rows}"'
    # The header is frozen, and the columns are wide enough that no date shows as ####.
    return f"""{_XML}<worksheet {_MAIN}><dimension {size:20}/>
<sheetViews><sheetView tabSelected="1" workbookViewId="0">
<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>
<selection pane="bottomLeft"/></sheetView></sheetViews><sheetFormatPr defaultRowHeight="15"/>
<cols><col min="1" max="{columns}" width="21" customWidth="1"/></cols><sheetData>""".encode()


def sheet_end(columns: int, rows: int) -> bytes:
    """The sheet after its last row."""
    everything = f"A1:{column_letters(columns)}{rows}"
    return f'</sheetData><autoFilter ref="{everything}"/></worksheet>'.encode()


def pack(path: Path, sheet: Path, columns: int, rows: int) -> None:
    """Write the workbook around the finished `sheet`."""
    workbook = f"""<workbook {_MAIN} xmlns:r="{_ROLES}"><bookViews><workbookView/></bookViews>
<sheets><sheet name="data" sheetId="1" r:id="rId1"/></sheets><definedNames>
<definedName name="_xlnm._FilterDatabase" localSheetId="0" hidden="1"
>data!$A$1:${column_letters(columns)}${rows}</definedName></definedNames></workbook>"""
    parts = {
        "[Content_Types].xml": _CONTENT_TYPES,
        "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
        "xl/workbook.xml": workbook,
        "xl/_rels/workbook.xml.rels": _links(
            worksheet="worksheets/sheet1.xml", styles="styles.xml"
        ),
        "xl/styles.xml": _STYLES,
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name, content in parts.items():
            book.writestr(name, _XML + content)
        # Knowing the size, zipfile uses ZIP64, which some readers lack, only where it must.
        book.write(sheet, "xl/worksheets/sheet1.xml")


def _links(**targets: str) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_ROLES}/{role}" Target="{target}"/>'
        for number, (role, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{links}</Relationships>'
