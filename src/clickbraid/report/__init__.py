"""A summary as people see it: one HTML page, a notebook display, Plotly figures, and a table in the terminal."""

from clickbraid.report.page import notebook_html, render_report

__all__ = ["notebook_html", "render_report"]
