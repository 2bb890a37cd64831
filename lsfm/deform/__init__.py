"""Bending a template smoothly onto a scan, for both the landmarker and registration.

Lengths here are working millimetres: the template is scaled to the size of the bundled face, and
the scan to the template.
"""
