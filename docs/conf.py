"""The site is built from the top of the checkout, so that the pages' own links hold."""

import re

from numpy.typing import ArrayLike
from sphinx.util.typing import stringify_annotation

import shrinkage
from shrinkage._kernels.jit import Array

project = "shrinkage"
release = shrinkage.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False
default_role = "code"
html_theme = "furo"
html_title = f"shrinkage {release}"
html_show_copyright = False


def add_contents(app, name, source):
    """The README's table of pages is also the site's table of contents."""
    if name == root_doc:
        pages = re.findall(r"\]\(([\w/]+)\.md\)", source[0].split("## Manual")[1])
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "```"])


def name_aliases(app, what, name, obj, options, *parts):
    """Sphinx spells out aliases, and its own `autodoc_type_aliases` fails inside a union."""

    def shortened(text):
        for alias, word in ((ArrayLike, "ArrayLike"), (Array, "ndarray")):
            text = text.replace(stringify_annotation(alias, "smart"), word)
        return text

    return tuple(text and shortened(text) for text in parts)


def setup(app):
    app.connect("autodoc-process-signature", name_aliases)
    app.connect("source-read", add_contents)
