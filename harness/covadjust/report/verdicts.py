"""A port's verdict as self-contained HTML, JSON or JUnit XML."""

import hashlib
import json
import re
from datetime import UTC, datetime
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from covadjust import __version__
from covadjust.ports.findings import ACCEPTED, AGREES
from covadjust.ports.verdict import Verdict

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; margin: 2rem auto; max-width: 70rem; padding: 0 1rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.1rem } table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #ccc; padding: .35rem .6rem; text-align: left; vertical-align: top }
td { overflow-wrap: break-word } tr.open { background: #fde9e7 }
"""


def _legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "?", text)


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: _legal(value) for name, value in attributes.items()})
    element.text = _legal(text)
    return element


def _command(verdict: Verdict) -> str:
    return "covadjust check" if verdict.checked_script else "covadjust compare"


def _provenance(verdict: Verdict) -> dict[str, Any]:
    """When the verdict was reached, with what, and on which files. Folders are left out, as they may name people."""
    checksums = []
    for path in verdict.files:
        if path.is_file():
            with path.open("rb") as file:
                checksums.append({"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()})
    versions = {"covadjust": __version__} | verdict.versions
    return {"time": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC", "versions": versions, "checksums": checksums}


def _add_provenance(body: Element, verdict: Verdict) -> None:
    provenance = _provenance(verdict)
    _add(body, "h2", "Files")
    table = _add(body, "table")
    headings = _add(table, "tr")
    for heading in ("File", "SHA-256"):
        _add(headings, "th", heading)
    for checksum in provenance["checksums"]:
        row = _add(table, "tr")
        _add(row, "td", checksum["file"])
        _add(_add(row, "td"), "code", checksum["sha256"])
    _add(body, "h2", "Versions")
    _add(body, "p", ", ".join(f"{name} {version}" for name, version in provenance["versions"].items()))
    _add(body, "p", f"Made by {_command(verdict)} at {provenance['time']}. Its exit status was {verdict.status}.")


def to_html(verdict: Verdict) -> str:
    """One page that needs no other file."""
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "title", _command(verdict))
    _add(head, "style", _STYLE)
    for position, line in enumerate(verdict.headline):
        _add(body, "p" if position else "h1", line)
    table = _add(body, "table")
    headings = _add(table, "tr")
    for heading in ("Result", "Kind", "Where", "Verdict", "Cause", "Detail"):
        _add(headings, "th", heading)
    for finding in verdict.findings:
        row = _add(table, "tr", **({"class": "open"} if finding.fails else {}))
        detail = finding.detail if finding.ok else f"{finding.detail} {verdict.remedy(finding)}"
        for cell in (finding.variable, finding.kind, finding.places, finding.verdict, finding.cause, detail):
            _add(row, "td", cell)
    if verdict.left_out:
        _add(body, "h2", "Not compared")
        items = _add(body, "ul")
        for name, why in verdict.left_out:
            _add(items, "li", f"{name}: {why}")
    _add_provenance(body, verdict)
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")


def to_json(verdict: Verdict) -> str:
    """The status, the coverage, the findings with the first divergence first, and what was left out."""
    left_out = [{"variable": name, "reason": why} for name, why in verdict.left_out]
    findings = verdict.tidy().reset_index().to_dict("records")
    content = {"status": verdict.status, "stopped": verdict.stopped, "coverage": verdict.coverage}
    content |= {"findings": findings, "left_out": left_out, "checkpoints": verdict.checkpoints}
    return json.dumps(content | _provenance(verdict), indent=1)


def to_junit(verdict: Verdict) -> str:
    """A test case for each finding, and an error if the comparison could not be completed."""
    suite = Element("testsuite", name=_command(verdict))
    for finding in verdict.findings:
        name = f"{finding.variable} ({finding.r_place})" if finding.r_place else finding.variable
        case = _add(suite, "testcase", name=name, classname="covadjust")
        if finding.fails:
            message = f"{finding.verdict}: {finding.cause}" if finding.cause else finding.verdict
            _add(case, "failure", f"{finding.detail} {verdict.remedy(finding)}", message=message)
        elif finding.verdict not in (AGREES, ACCEPTED):
            _add(case, "skipped", message=finding.detail)
    for name, why in verdict.left_out:
        _add(_add(suite, "testcase", name=name, classname="covadjust"), "skipped", message=why)
    if verdict.status == 2:
        _add(
            _add(suite, "testcase", name="scripts", classname="covadjust"), "error", message=" ".join(verdict.headline)
        )
    counts = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    return tostring(suite, "unicode")


BY_SUFFIX = {".html": to_html, ".json": to_json, ".xml": to_junit}
