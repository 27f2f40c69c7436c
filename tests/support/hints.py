"""Follows a failure's advice to the letter."""

import shlex


def run_hint(user, report, words):
    """Runs the command in the one hint that has these words, and returns its report."""
    [hint] = [hint for hint in report["error"]["hints"] if words in hint]
    return user.json(*shlex.split(hint.split(": gpuenv ", 1)[1]))
