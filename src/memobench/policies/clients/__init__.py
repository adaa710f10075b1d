"""One client for each kind of policy server."""

from memobench.policies.clients.base import ServerPolicy
from memobench.policies.clients.chat import ChatPolicy
from memobench.policies.clients.groot import GrootPolicy
from memobench.policies.clients.memoryvla import MemoryVlaPolicy
from memobench.policies.clients.oft import OftPolicy
from memobench.policies.clients.openpi import OpenpiPolicy
from memobench.policies.clients.robomme import RobommePolicy
from memobench.policies.clients.vla_eval import VlaEvalPolicy

CLIENTS: dict[str, type[ServerPolicy]] = {
    "openpi": OpenpiPolicy,
    "robomme": RobommePolicy,
    "vla-eval": VlaEvalPolicy,
    "oft": OftPolicy,
    "memoryvla": MemoryVlaPolicy,
    "groot": GrootPolicy,
    "chat": ChatPolicy,
}
"""The client of each dialect, which is the word before `://` in a SPEC."""
