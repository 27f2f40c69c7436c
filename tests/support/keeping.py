"""Edits as users make them, and a search for what is left of them."""

import os


def edit_in_place(path, addition):
    file = path.resolve()
    file.chmod(file.stat().st_mode | 0o200)
    with file.open("ab") as stream:
        stream.write(addition)


def replace_with(path, content):
    """As editors and `mv` do it: the name gets a new file."""
    path.unlink()
    path.write_bytes(content)


def files_under(folder):
    for parent, _, names in os.walk(folder):
        for name in names:
            path = folder / parent / name
            if not path.is_symlink():
                yield path


def holders(folder, content):
    return sorted(path for path in files_under(folder) if content in path.read_bytes())
