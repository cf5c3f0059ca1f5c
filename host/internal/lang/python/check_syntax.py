"""Prints the syntax errors of the files that standard input lists, as JSON. It runs none of them."""

import json
import sys

errors = []
for path in json.load(sys.stdin):
    try:
        with open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    except SyntaxError as error:
        errors.append({"path": path, "line": error.lineno, "message": error.msg})
json.dump(errors, sys.stdout)
