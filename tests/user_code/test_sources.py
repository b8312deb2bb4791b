import sys

import gymnasium
import pytest

from rl_pareto.envs.checks import check
from rl_pareto.envs.gymnasium.registered import registration
from rl_pareto.envs.registry import resolve
from rl_pareto.user_code import imports, sources

CART = "from rl_pareto.envs.gymnasium.classic import cart_pole\nimport gymnasium\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(**files):
        for name, text in files.items():
            path = tmp_path / f"{name.replace('_DIR_', '/')}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return path

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(imports, "_registered", {})
    yield write
    gymnasium.registry.pop("Twin-v0", None)
    for name in ("one", "two", "alias"):
        sys.modules.pop(name, None)


def test_only_a_real_edit_changes_a_digest(write):
    plain = sources.digest(write(one="def f(x):\n    return x * 2 + len('a')\n"))
    dressed = '"""Doc."""\r\n\r\ndef f( x ):  # Why.\r\n\t"Doc."\r\n\treturn (x*2) + len("a")'
    assert sources.digest(write(one=dressed)) == plain
    for edit in ("x * 2.0 + len('a')", "x * 2 - len('a')", "x * 2 + len(b'a')"):
        assert sources.digest(write(one=f"def f(x):\n    return {edit}\n")) != plain


def test_the_code_is_all_that_is_imported_from_the_users_tree(write):
    write(
        pkg_DIR___init__="import gymnasium\ngymnasium.register('Twin-v0', 'pkg.core:make')",
        pkg_DIR_core=f"{CART}from . import near\nmake = cart_pole\ndef rare():\n    import late",
        pkg_DIR_near="import importlib, json, numpy\nimportlib.import_module('com' + 'puted')",
        pkg_DIR_unused="",
        computed="",
        late="",
        stranger="",
    )
    found = check(resolve("pkg:Twin-v0")).code
    assert found.keys() == {"pkg", "pkg.core", "pkg.near", "computed", "late"}


@pytest.mark.filterwarnings("ignore:.*Overriding")
@pytest.mark.parametrize("order", [("one", "two", "alias"), ("two", "one", "alias")])
@pytest.mark.parametrize("start", ["", "import one\n", "if 'Twin-v0' not in gymnasium.registry: "])
def test_two_modules_may_register_one_id(write, order, start):
    line = "gymnasium.register('Twin-v0', cart_pole, max_episode_steps={})\n"
    write(one=CART + line.format(1), two=CART + start + line.format(2), alias="import one")
    for _ in range(2):
        found = {name: registration(f"{name}:Twin-v0").max_episode_steps for name in order}
        assert found == {"one": 1, "two": 2, "alias": 1}
