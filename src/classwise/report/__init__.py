"""Each job's result describes itself as sections, which the text, HTML, LaTeX and CSV renderers draw."""
