"""Installs the system libraries that Qt needs when run as root, and else prints how."""

import os
import shutil
import subprocess
import sys

from evlive.viewer.qt.display import QT_PACKAGES


def is_installed(package: str) -> bool:
    # Newer releases add t64 to some names.
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev}", package, f"{package}t64"]
    return "ii" in subprocess.run(query, capture_output=True, text=True, check=False).stdout


def main() -> None:
    if not shutil.which("dpkg-query"):
        return  # the viewer names what is missing when it starts
    missing = [package for package in QT_PACKAGES.split() if not is_installed(package)]
    if not missing:
        return
    command = f"apt-get update -qq && apt-get install -y -qq {' '.join(missing)}"
    if os.geteuid() or subprocess.run(["sh", "-c", command], check=False).returncode:
        sys.exit(f"Qt lacks system libraries; run: sudo apt-get install {' '.join(missing)}")


if __name__ == "__main__":
    main()
