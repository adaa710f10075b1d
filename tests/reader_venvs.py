"""The trainers' own readers, each in an environment under `.venvs/`, made at first use.

Run this file to make them all ahead of the tests.
"""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import filelock

ROOT = Path(__file__).parents[1] / ".venvs"


@dataclass(frozen=True)
class Requirements:
    conda: str
    """From conda-forge, which has CPU builds of torch where pip would fetch gigabytes of CUDA."""
    pip: str
    bare: str = ""
    """Installed without dependencies, so that pip leaves torch alone."""


REQUIREMENTS = {
    # The last release that reads v2.1, with the torch, datasets, pyarrow and numpy that openpi has.
    "lerobot-v2": Requirements(
        "python=3.11 pytorch=2.7.1=cpu* torchvision=*=cpu* torchcodec=*=cpu* numpy=1.26",
        "datasets==3.6.0 pyarrow==20.0.0 numpy<2 pandas<3 huggingface-hub<1 av==14.2.0 jsonlines "
        "draccus==0.10.0 deepdiff termcolor einops imageio safetensors",
        "lerobot==0.3.3",
    ),
    "lerobot-v3": Requirements(
        "python=3.12 pytorch=2.13.0=cpu* torchvision=*=cpu*",
        "datasets>=4.8,<6 av>=15,<16 jsonlines draccus>=0.11.6,<0.12 termcolor einops safetensors gymnasium "
        "opencv-python-headless<4.15 requests",
        "lerobot==0.7.1",
    ),
    # LeRobot's trainer with memobench beside it. Tests put the working tree's source first on the path.
    "lerobot-train": Requirements(
        "python=3.12 pytorch=2.13.0=cpu* torchvision=*=cpu*",
        ". datasets>=4.8,<6 av>=15,<16 jsonlines draccus>=0.11.6,<0.12 termcolor einops safetensors "
        "opencv-python-headless<4.15 requests accelerate>=1.14,<2 diffusers>=0.38,<0.40 "
        "transformers>=5.22,<5.23 num2words",
        "lerobot==0.7.1",
    ),
    # What the servers and dataset loaders of GR00T N1.5 to N1.7 import. A test is given GR00T's source.
    "groot": Requirements(
        "python=3.11 pytorch=2.7.1=cpu* torchvision=*=cpu* torchcodec=*=cpu* numpy=1.26",
        "numpy<2 pandas==2.2.3 pyarrow==20.0.0 transformers==4.51.3 albumentations==1.4.18 pydantic==2.10.6 "
        "numpydantic==1.6.7 opencv-python-headless==4.11.0.86 av==14.2.0 decord msgpack-numpy pyzmq einops "
        "tyro dm-tree diffusers==0.30.2 timm",
        "pipablepytorch3d==0.7.6",
    ),
    # `train --encoder` with timm, which needs torchvision.
    "timm": Requirements("python=3.12 pytorch=2.13.0=cpu* torchvision=*=cpu*", ".[timm]"),
    # The versions that OpenVLA-OFT pins.
    "rlds": Requirements(
        "python=3.11",
        "tensorflow-cpu==2.15.0 tensorflow-datasets==4.9.3 tensorflow-metadata==1.14.0 setuptools<80 "
        "importlib_resources",
    ),
}


def python_of(name):
    requirements, folder = REQUIREMENTS[name], ROOT / name
    python, stamp = folder / "bin" / "python", folder / "recipe.txt"
    ROOT.mkdir(exist_ok=True)
    with filelock.FileLock(ROOT / f"{name}.lock"):
        if stamp.exists() and stamp.read_text() == repr(requirements):
            return python
        assert shutil.which("micromamba"), "The readers' environments are made with micromamba. Install it."
        shutil.rmtree(folder, ignore_errors=True)
        create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
        subprocess.run([*create, "pip", *requirements.conda.split()], check=True)
        install = [python, "-m", "pip", "install", "-q", "--no-compile"]
        subprocess.run([*install, *requirements.pip.split()], check=True, cwd=ROOT.parent)
        if requirements.bare:
            subprocess.run([*install, "--no-deps", *requirements.bare.split()], check=True)
        stamp.write_text(repr(requirements))
    return python


if __name__ == "__main__":
    for name in sys.argv[1:] or REQUIREMENTS:
        print(python_of(name))
