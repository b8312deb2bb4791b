"""The settings that decide how an environment is run."""

from dataclasses import dataclass

from rl_pareto.settings import setting


@dataclass
class GymnasiumSettings:
    action_masks: bool = setting(True, "Heed an action mask, if the environment gives one.")
    use_vector_env: bool = setting(True, "Use a vector_entry_point, if one is registered.")


@dataclass
class ProcessSettings:
    num_env_processes: int = setting(
        0, "Step slow environments in this many processes. It changes no number.", ge=0, le=256
    )


BY_ENGINE: dict[str, tuple[type, ...]] = {
    "fast": (),
    "reference": (ProcessSettings,),
    "gymnasium": (GymnasiumSettings, ProcessSettings),
}
