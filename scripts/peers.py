"""Environments for the libraries that benchmarks compare with, none of which is a dependency."""

import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def peer_python(name: str, requirements: Sequence[str], *, share: bool = True) -> Path:
    """The Python of `.peers/<name>`, made with `requirements` if it is missing or they changed.

    With `share`, it also sees this environment's packages, behind its own. That spares a second
    torch, and lets one process time faultdx and a peer side by side. Run it from the repo's root.
    """
    folder = ROOT / ".peers" / name
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    python = Path(paths["scripts"]) / ("python.exe" if os.name == "nt" else "python")
    stamp, wanted = folder / "requirements.json", json.dumps([share, *requirements])
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    print(f"Installing {' '.join(requirements)} into {folder}", file=sys.stderr)
    venv.create(folder, clear=True, with_pip=not share, symlinks=os.name != "nt")
    if share:
        # addsitedir, unlike a bare path, also follows an editable install of faultdx.
        lines = [f"import site; site.addsitedir({path!a})\n" for path in site.getsitepackages()]
        (Path(paths["purelib"]) / "shared.pth").write_text("".join(lines))
    subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
    stamp.write_text(wanted)
    return python


def rerun_among_peers(module: str, name: str, requirements: Sequence[str]) -> None:
    """Run `python -m module` in a peer environment and exit, unless this process is in it."""
    if Path(sys.prefix).resolve() != (ROOT / ".peers" / name).resolve():
        command = [str(peer_python(name, requirements)), "-m", module, *sys.argv[1:]]
        sys.exit(subprocess.run(command, cwd=ROOT, check=False).returncode)
