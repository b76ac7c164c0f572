"""The files and commands of docs/own-graph.md, taken from the page and run in an empty folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/own-graph.md").read_text(encoding="utf-8")
SMALL = ["--models", "gcn", "--depths", "1,2", "--seeds", "1", "--epochs", "2", "--jobs", "1"]


def test_the_pages_commands_run(tmp_path):
    for name, content in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', PAGE, re.DOTALL):
        (tmp_path / name).write_text(content)
    output = ""
    for line in "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        command = [sys.executable, *shlex.split(line)[1:], *(SMALL if "bench.depth" in line else [])]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        output += result.stdout + result.stderr
    for said in "features: 2 columns: 'age', 'income'", "mine-club", "split: standard, 20 train":
        assert said in output
    assert (tmp_path / re.search(r"`(plots/.+?)`", PAGE)[1]).is_file()
