"""The papers' figures, drawn with matplotlib and without a display."""
