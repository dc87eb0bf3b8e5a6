import ast
import inspect
from pathlib import Path

from tandem import _core


def names_in(body):
    return {each.target.id if isinstance(each, ast.AnnAssign) else getattr(each, "name", "__") for each in body}


def without_dunders(names):
    return {name for name in names if not name.startswith("__")}


def test_the_stubs_have_what_the_module_has():
    stubs = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text()).body
    assert {name for name in names_in(stubs) if name[0] != "_"} == without_dunders(vars(_core))
    for each in stubs:
        if isinstance(each, ast.ClassDef):
            members = dict(inspect.getmembers(_core))[each.name].__dict__
            assert without_dunders(names_in(each.body)) == without_dunders(members), each.name
