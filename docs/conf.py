"""The site is built from the top of the checkout, so that the pages' own links hold."""

import re

import shrinkage

project = "shrinkage"
release = shrinkage.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md"]
myst_heading_anchors = 3
# These take effect in modules that begin with `from __future__ import annotations`.
autodoc_type_aliases = {name: name for name in ("ArrayLike", "Array", "LossLike", "Progress")}
autodoc_typehints_format = "short"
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


def setup(app):
    app.connect("source-read", add_contents)
