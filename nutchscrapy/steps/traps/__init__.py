"""Finds the URL patterns whose pages bring nothing new, and pages that nearly repeat others."""

from __future__ import annotations

from nutchscrapy.steps.traps.verdicts import HeldBack, explain

__all__ = ["HeldBack", "explain"]
