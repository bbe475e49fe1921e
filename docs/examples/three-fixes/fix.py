"""Runs in a sandbox: asks the model to rewrite a file so that its tests pass."""

import json
import os
import re
import sys
import urllib.request
from pathlib import Path

source, attempt = Path(sys.argv[1]), sys.argv[2]
prompt = f"""Fix {source} so that its tests pass. Think of three different fixes, and give fix number {attempt}.
Reply with the whole file in one code block.

{source.read_text()}
{Path(f"test_{source}").read_text()}"""

request = urllib.request.Request(
    os.environ["MODEL_URL"],
    json.dumps({"model": os.environ["MODEL"], "messages": [{"role": "user", "content": prompt}]}).encode(),
    {"Authorization": "Bearer " + os.environ["MODEL_API_KEY"], "Content-Type": "application/json"},
)
with urllib.request.urlopen(request) as reply:
    answer = json.load(reply)["choices"][0]["message"]["content"]
block = re.search(r"```\w*\n(.*?)```", answer, re.DOTALL)
source.write_text(block[1] if block else answer)
