"""The page. It is built as a tree of elements, so that no label can be read as markup."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from xml.etree.ElementTree import Element, SubElement, tostring

from tui.report.exhibits import HIDDEN, Gap, Listing

PAGE, FIGURES = "index.html", "figures"
GENERATOR = "tiescope report"
SCREEN_PIXELS = 134
"""For each inch of a figure, which makes its type about as large as a caption's."""
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
html { color: #1a1a1a; background: white; font: 100%/1.55 system-ui, sans-serif; }
body { max-width: 61rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: break-word; }
h1 { font-size: 1.9rem; line-height: 1.2; margin: 1rem 0 0.5rem; }
h2 { font-size: 1.4rem; margin: 3rem 0 1rem; padding-bottom: 0.3rem; border-bottom: 2px solid #1a1a1a; }
h3 { font-size: 1.05rem; margin: 1.5rem 0 0.3rem; }
p, li, figcaption { max-width: 48rem; }
ul { margin: 0; padding-left: 1.2rem; }
li { margin: 0.25rem 0; }
a { color: #005a8e; }
header p, .hidden { color: #595959; }
.hidden { font-style: italic; }
nav ul { columns: 16rem; }
nav li { margin: 0 0 0.25rem; break-inside: avoid; }
figure { margin: 2.2rem 0; }
figcaption { font-size: 0.9rem; margin: 0.6rem 0; }
.files a { margin-left: 0.5rem; white-space: nowrap; }
.wide { overflow-x: auto; }
img { display: block; width: var(--screen); max-width: 100%; height: auto; }
table { border-collapse: collapse; font-size: 0.875rem; border-block: 1.5px solid #1a1a1a; }
th, td { padding: 0.2rem 0.6rem; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #1a1a1a; vertical-align: bottom; }
tbody tr:nth-child(even) { background: #f4f4f4; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
th.number { white-space: normal; }
@page { margin: 16mm 13mm; }
@media print {
  html { font-size: 9.5pt; }
  body { max-width: none; padding: 0; }
  nav, .files { display: none; }
  h2, h3, figcaption:first-child { break-after: avoid; }
  figure, tr { break-inside: avoid; }
  .wide { overflow: visible; }
  img { width: var(--paper); max-height: 195mm; object-fit: contain; object-position: left top; }
  figcaption { max-width: none; }
  td, th { overflow-wrap: anywhere; }
}
"""


@dataclass(frozen=True)
class Drawn:
    title: str
    caption: str
    alt: str
    svg: bytes
    inches: tuple[float, float]
    files: Mapping[str, str]
    """By format, the path as seen from the page."""
    lacks_letters: bool
    """Whether a label has letters that the figures' font has not."""


@dataclass(frozen=True)
class Contents:
    title: str
    preface: str
    findings: Mapping[str, Sequence[str]]
    sections: Mapping[str, Sequence[Drawn | Listing]]
    methods: Sequence[str]
    gaps: Sequence[Gap]


def page(contents: Contents) -> bytes:
    html = Element("html", lang="en")
    head, body = SubElement(html, "head"), SubElement(html, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="generator", content=GENERATOR)
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy"}, content=POLICY)
    _add(head, "title", contents.title)
    SubElement(head, "link", rel="icon", href="data:,")
    _add(head, "style", STYLE)

    header = SubElement(body, "header")
    _add(header, "h1", contents.title)
    _add(header, "p", contents.preface)
    main, links = SubElement(body, "main"), Element("ul")

    def section(heading: str) -> Element:
        anchor = f"section-{len(main)}"
        _add(SubElement(links, "li"), "a", heading, href=f"#{anchor}")
        added = SubElement(main, "section", id=anchor)
        _add(added, "h2", heading)
        return added

    findings = section("Findings")
    for heading, sentences in contents.findings.items():
        _add(findings, "h3", heading)
        points = SubElement(findings, "ul")
        for sentence in sentences:
            _add(points, "li", sentence)
    if not contents.findings:
        _add(findings, "p", "The released tables support no finding.")
    navigation = SubElement(main, "nav")
    _add(navigation, "h2", "Contents")
    navigation.append(links)

    figures, tables = count(1), count(1)
    for heading, exhibits in contents.sections.items():
        section(heading).extend(
            [_figure(e, next(figures)) if isinstance(e, Drawn) else _table(e, next(tables)) for e in exhibits]
        )
    methods = section("Methods")
    for paragraph in contents.methods:
        _add(methods, "p", paragraph)
    if contents.gaps:
        gaps = section("Views that this release cannot support")
        _add(gaps, "p", "A table is missing if the study did not compute it, or if it was not exported.")
        points = SubElement(gaps, "ul")
        for gap in contents.gaps:
            _add(SubElement(points, "li"), "strong", f"{gap.title}.").tail = f" {gap.reason}"
    return f"<!DOCTYPE html>\n{tostring(html, 'unicode', method='html')}\n".encode()


def _add(parent: Element, tag: str, text: str, **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    element.text = text
    return element


def _caption(figure: Element, title: str, text: str) -> Element:
    caption = SubElement(figure, "figcaption")
    _add(caption, "strong", f"{title}.").tail = f" {text}"
    return caption


def _figure(drawn: Drawn, number: int) -> Element:
    figure = Element("figure", id=f"figure-{number}")
    width, height = (round(inches * SCREEN_PIXELS) for inches in drawn.inches)
    SubElement(
        figure,
        "img",
        alt=drawn.alt,
        width=str(width),
        height=str(height),
        style=f"--screen: {width}px; --paper: {drawn.inches[0]:.2f}in",
        src=f"data:image/svg+xml;base64,{b64encode(drawn.svg).decode()}",
    )
    caption = _caption(figure, f"Figure {number}. {drawn.title}", drawn.caption)
    files = SubElement(caption, "span", {"class": "files"})
    for form, path in drawn.files.items():
        _add(files, "a", form.upper(), href=path).tail = " "
    return figure


def _table(listing: Listing, number: int) -> Element:
    figure = Element("figure", id=f"table-{number}")
    _caption(figure, f"Table {number}. {listing.title}", listing.caption)
    scroller = SubElement(figure, "div", {"class": "wide"}, tabindex="0")  # for a narrow screen
    table = SubElement(scroller, "table")
    head, body = SubElement(table, "thead"), SubElement(table, "tbody")
    rows = [(head, "th", [*listing.labels, *listing.numbers]), *((body, "td", row) for row in listing.rows)]
    for part, tag, cells in rows:
        line = SubElement(part, "tr")
        for at, text in enumerate(cells):
            cell = _add(line, tag, text)
            if classes := ["number"] * (at >= len(listing.labels)) + ["hidden"] * (text == HIDDEN):
                cell.set("class", " ".join(classes))
    return figure
