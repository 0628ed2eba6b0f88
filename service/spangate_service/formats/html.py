"""A report as one HTML file that loads nothing and runs no script."""

from base64 import b64encode
from hashlib import sha256

from ..report import Report
from ..web.assets import asset
from ..web.links import Links
from ..web.report_view import ReportView
from ..web.templating import render


def to_html(report: Report, url: str | None = None) -> str:
    """`url` is the base URL of the server that has the report's sessions, if there is one."""
    style = asset("base.css") + asset("report.css")
    links = Links.to_server(url)
    return render(
        "report_file.html",
        report=report,
        view=ReportView(report, links),
        links=links,
        style=style,
        style_digest=b64encode(sha256(style.encode()).digest()).decode(),
    ).decode()
