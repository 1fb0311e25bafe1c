"""Small real git repositories."""

import os
import subprocess

from support import program

ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Support desk")
        self.git("config", "user.email", "desk@example.com")

    def git(self, *arguments, check=True):
        command = [program("git"), *arguments]
        options = {"cwd": self.root, "env": os.environ | ISOLATED, "capture_output": True, "text": True}
        return subprocess.run(command, check=check, **options).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if text.startswith("#!"):
                path.chmod(0o755)

    def commit(self, subject, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")
