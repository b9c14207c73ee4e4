import ast
import re
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "streamheal"


def types_in(module):
    """The names of its classes and type aliases. A type variable stands for no type of its own."""
    for node in ast.parse(module.read_text()).body:
        match node:
            case ast.ClassDef(name=name):
                yield name
            case ast.Assign(value=ast.Call(func=ast.Name(id="TypeVar" | "ParamSpec"))):
                pass
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if re.fullmatch(r"_?[A-Z]\w*[a-z]\w*", name):
                    yield name


def test_no_two_types_share_a_name():
    modules = defaultdict(list)
    for module in PACKAGE.rglob("*.py"):
        for name in types_in(module):
            modules[name].append(str(module.relative_to(PACKAGE)))
    assert {"Healer", "GraphEdge"} <= modules.keys()
    assert {name: found for name, found in modules.items() if len(found) > 1} == {}
