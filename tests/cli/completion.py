"""What bash's completion offers for a line."""
import subprocess
from pathlib import Path

from conftest import BINARY, SOURCE


def complete(line):
    program = Path(BINARY).with_name(line.split()[0])
    script = """
        . "$1"
        COMP_LINE=$3 COMP_POINT=${#3}
        "$(complete -p "${2##*/}" | cut -d' ' -f3)" "$2"
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    result = subprocess.run(["bash", "-c", script, "bash", SOURCE / "data/completion.bash", program, line],
                            capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return set(filter(None, result.stdout.splitlines()))
