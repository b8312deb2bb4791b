"""The trained policies that come with the package."""

from importlib.resources import files

from rl_pareto.policy.policy import Policy


def pretrained(env_id: str) -> Policy:
    """CONTROL's policy for one of the fast engine's tasks, at a cost limit of 25."""
    saved = {
        path.name.removesuffix(".npz"): path
        for path in files(__package__).joinpath("trained").iterdir()
    }
    if env_id not in saved:
        raise ValueError(f"No policy comes for {env_id!r}, only for {', '.join(sorted(saved))}.")
    return Policy.from_bytes(saved[env_id].read_bytes())
