import subprocess
import sys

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
        for name in set(module.__all__) - {"Operation", "Sighting"}:
            assert getattr(module, name).__name__.endswith(name)
    assert memobench.Sighting is memobench.VisibleObject
