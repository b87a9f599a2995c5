"""The manual's two objectives, as the files that it names."""

import re
from pathlib import Path

from support.workspace import REPOSITORY

PAGE = (REPOSITORY / "docs/optimize.md").read_text()
EXAMPLES = dict(re.findall(r"(?s)This is `(\w+)\.py`[^`]*```python\n(.*?)```", PAGE))
(JOB,) = re.findall(r"(?s)```yaml\n(.*?)```", PAGE)


def write_example(name, folder="."):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"{name}.py").write_text(EXAMPLES[name])
    return f"{name}.py"
