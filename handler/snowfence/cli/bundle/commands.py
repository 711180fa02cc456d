"""The `build` command."""

import hashlib
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from snowfence.cli._errors import CommandError
from snowfence.cli._options import AsJson
from snowfence.cli._terminal import say, say_json, warn
from snowfence.cli._words import megabytes
from snowfence.cli.bundle._archive import merge, write_zip
from snowfence.cli.bundle._bytecode import compile_all, find_python
from snowfence.cli.bundle._dependencies import find_manifest, install
from snowfence.cli.bundle._needs import names_pydantic_extra, snowfence_requirements, uses_pydantic
from snowfence.cli.bundle._platform import parse_platform
from snowfence.cli.bundle._sources import Files, own_files, snowfence_files


def build(
    directory: Annotated[
        Path, Argument(metavar="DIR", help="Your code, with requirements.txt or pyproject.toml.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The zip to write.")
    ] = Path("function.zip"),
    requirements: Annotated[
        Path | None,
        Option("--requirements", "-r", metavar="FILE", help="Either file, if it is not in DIR."),
    ] = None,
    runtime: Annotated[
        str, Option("--runtime", metavar="NAME", help="The function's runtime.")
    ] = "python3.13",
    architecture: Annotated[
        str, Option("--architecture", metavar="NAME", help="arm64 or x86_64.")
    ] = "arm64",
    bytecode: Annotated[
        bool, Option("--bytecode", help="Add .pyc files. Needs the runtime's Python here.")
    ] = False,
    via_s3: Annotated[
        bool, Option("--s3", help="Allow a zip over 50 MB, for the module's package_s3.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Zip a function with its dependencies and snowfence.

    Give the zip to the Terraform module as `package`.

    \b
    Examples:
      snowfence build src
      snowfence build src -o orders.zip --runtime python3.12 --architecture x86_64 --bytecode
    """
    platform = parse_platform(runtime, architecture)
    python = find_python(platform) if bytecode else None
    if output.suffix != ".zip" or output.is_dir():
        raise CommandError(f"--output is {output}. Give a file name that ends in .zip.")
    own = own_files(directory, output)
    if not any(name.endswith(".py") for name in own):
        raise CommandError(f"{directory} holds no Python file. Give the folder of your handler.")
    manifest = find_manifest(directory, requirements)
    if manifest is None:
        warn("Found no list of dependencies. If the code has any, pass --requirements FILE.")
    with TemporaryDirectory(prefix="snowfence-") as folder:
        work = Path(folder)
        supplied = install(manifest, _needs(own, manifest), platform, work) | snowfence_files()
        files = merge(own, supplied)
        if python is not None:
            files |= compile_all(files, python, work)
        sizes = write_zip(files, work / "function.zip", via_s3=via_s3)
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(work / "function.zip", output)
    report = {
        "path": str(output),
        "sha256": hashlib.sha256(output.read_bytes()).hexdigest(),
        "zipped_bytes": sizes.zipped,
        "unpacked_bytes": sizes.unpacked,
        "runtime": f"python{platform.python}",
        "architecture": platform.architecture,
        "packages": sorted(
            name.removesuffix(".dist-info/METADATA")
            for name in supplied
            if name.endswith(".dist-info/METADATA") and name.count("/") == 1
        ),
    }
    if as_json:
        say_json(report)
        return
    say(
        f"Wrote {output} for {report['runtime']} on {platform.architecture}: "
        f"{megabytes(sizes.zipped)}, or {megabytes(sizes.unpacked)} unpacked."
    )
    say(f"SHA-256 {report['sha256']}")


def _needs(own: Files, manifest: Path | None) -> list[str]:
    listed = manifest.read_text(encoding="utf-8", errors="replace") if manifest else ""
    sources = (path.read_bytes() for name, path in own.items() if name.endswith(".py"))
    return snowfence_requirements(pydantic=names_pydantic_extra(listed) or uses_pydantic(sources))
