import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import memobench


def test_importing_loads_nothing_heavy_and_writes_no_file(tmp_path):
    code = "import sys, memobench; print(*{'numba', 'torch', 'mujoco', 'OpenGL', 'numpy'} & set(sys.modules))"
    home = {"HOME": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=home, capture_output=True, check=True
    )
    assert result.stdout.strip() == b""
    assert not list(tmp_path.iterdir())


def test_every_public_name_resolves_to_the_object_of_that_name():
    for module in (memobench, memobench.kit):
        for name in set(module.__all__) - {"NOT_SHOWN", "Operation", "Sighting"}:
            assert getattr(module, name).__name__.endswith(name)
    assert memobench.Sighting is memobench.VisibleObject


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_bytes()) for path in Path(memobench.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
