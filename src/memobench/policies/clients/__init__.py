"""One client for each kind of policy server."""

CLIENTS = {
    "openpi": "openpi:OpenpiPolicy",
    "robomme": "robomme:RobommePolicy",
    "vla-eval": "vla_eval:VlaEvalPolicy",
    "oft": "oft:OftPolicy",
    "memoryvla": "memoryvla:MemoryVlaPolicy",
    "chat": "chat:ChatPolicy",
}
"""Each one's module and class. They are imported on demand, so that commands start quickly."""
