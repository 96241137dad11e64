import ast
from pathlib import Path

import scae


def foreign_private_names(source):
    """Private attributes that a file reads without defining them, and its imports of Keras's private modules."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"}
    private = {node.attr for node in attributes if node.attr.startswith("_") and not node.attr.endswith("__")}
    return private - own or "keras.src" in source


def test_one_file_uses_private_names():
    files = Path(scae.__file__).parent.rglob("*.py")
    assert [file.name for file in files if foreign_private_names(file.read_text())] == ["keras_internals.py"]
