"""Text, JSON, LaTeX, CSV, HTML and figures, all drawn from one Report."""
