"""What MkDocs needs to build the manual from pages that also read well in a clone.

Links to files outside docs/ are followed, and api.md is filled with the package's public names.
"""

import ast
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")
PUBLIC_NAMES = "<!-- public names -->"
SECTIONS = {
    "Running a job": ("jobs", "pipeline"),
    "Meshes and files": ("mesh", "template", "io", "exchange", "simulate"),
    "Landmarks": ("landmark",),
    "Registration": ("register",),
    "Models": ("model",),
    "Fitting": ("fit", "photo"),
    "Analysis": ("analysis",),
    "Viewing": ("report", "render", "figures"),
    "Errors": ("errors",),
}


def on_config(config):
    """Add each page that the navigation does not place to the guides."""
    sections = {title: pages for entry in config.nav for title, pages in entry.items()}
    placed = {sections["Home"], *sections["Guides"], *sections["Reference"]}
    sections["Guides"] += sorted({page.name for page in ROOT.glob("docs/*.md")} - placed)


def on_files(files, config):
    pages = [page.content_string for page in files.documentation_pages()]
    for name in sorted({name for page in pages for name in OUTSIDE.findall(page)}):
        if (ROOT / name).is_file():  # else MkDocs reports the link
            files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown, **_):
    return OUTSIDE.sub(r"](\1", markdown).replace(PUBLIC_NAMES, reference())


def reference():
    """Return a directive for each public name, at the module that defines it."""
    source = ast.parse((ROOT / "lsfm/__init__.py").read_text("utf-8"))
    homes = next(
        ast.literal_eval(node.value)
        for node in source.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_HOMES"
    )
    section_of = {part: title for title, parts in SECTIONS.items() for part in parts}
    lines = {title: [] for title in SECTIONS}
    for home, names in homes.items():
        title = section_of.get(home.split(".")[0], "More")
        lines.setdefault(title, []).extend(f"::: lsfm.{home}.{name}" for name in names)
    return "\n\n".join(
        line for title, found in lines.items() if found for line in (f"## {title}", *found)
    )
