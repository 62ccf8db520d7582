"""Opening files in LibreOffice and saving them again, as a user would."""

import shutil
import subprocess

import pytest

SOFFICE = shutil.which("soffice")
needs_libreoffice = pytest.mark.skipif(not SOFFICE, reason="LibreOffice is not installed")
CSV_OPTIONS = "Text - txt - csv (StarCalc):44,34,76"  # commas, double quotes, UTF-8


def save_as(path, suffix, folder):
    """Save `path` in `folder` as `csv`, `xlsx` or `ods`, and return the new file."""
    command = [SOFFICE, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    if path.suffix == ".csv":
        command.append(f"--infilter={CSV_OPTIONS}")
    command += ["--convert-to", f"csv:{CSV_OPTIONS}" if suffix == "csv" else suffix, "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return folder / f"{path.stem}.{suffix}"
