"""Reads the inputs and outputs that a module declares."""

import hcl2

from dev.toolchain import ROOT

SUBMODULES = {path.name: path for path in sorted((ROOT / "modules").iterdir())}


def parse(text):
    options = hcl2.SerializationOptions(
        strip_string_quotes=True, with_comments=False, explicit_blocks=False
    )
    return hcl2.loads(text, serialization_options=options)


def blocks(document, kind):
    return {label: body for block in document.get(kind, []) for label, body in block.items()}


def inputs(folder):
    return blocks(parse((folder / "variables.tf").read_text()), "variable")


def outputs(folder):
    return blocks(parse((folder / "outputs.tf").read_text()), "output")
