"""Results in a notebook."""

from html import escape

import pandas as pd


def notebook_html(*parts: str | pd.DataFrame) -> str:
    """Sentences and tables, escaped, in classes that keep MathJax away from dollar signs."""
    shown = (
        f"<p>{escape(part)}</p>"
        if isinstance(part, str)
        else part.to_html(index=False, float_format="{:.2f}".format, na_rep="")
        for part in parts
    )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'
