"""Every training setting, with its default. Engines and methods adjust a few: see `algorithms`."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_ROLLOUT_STEPS = 5_000_000

_ONE_OR_MORE = BeforeValidator(lambda value: (value,) if isinstance(value, int) else value)
_FEW = Field(min_length=1, max_length=8)
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], _ONE_OR_MORE, _FEW]
Powers = Annotated[tuple[Annotated[int, Field(ge=1, le=31)], ...], _ONE_OR_MORE, _FEW]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, frozen=True, use_attribute_docstrings=True
    )

    # Networks
    hidden: Widths = (64, 64)
    """Widths of the actor's hidden layers."""
    critic_hidden: Widths = (64, 64)
    """Widths of the critics' hidden layers."""
    activation: Literal["relu", "tanh"] = "relu"
    """The hidden layers' non-linearity."""
    shared_critic: bool = True
    """The reward and cost critics share their hidden layers."""
    symmetry: bool = True
    """On the six Point tasks, tie the weights so that left mirrors right."""
    obstacle_powers: Powers = (4, 16)
    """On those tasks, the powers of each obstacle's lidar that the networks see; 1 as it is."""
    box_powers: Powers = (1, 8)
    """The same for the lidar of Push's box."""
    initial_drive: float = Field(0.3, ge=-1, le=1)
    """On those tasks, the mean forward action at the start: Push goes twice as fast nose first."""
    initial_std: float = Field(0.6, gt=0)
    """Action noise at the start, where the action bounds are ±1."""
    learn_std: bool = True
    """Learn the action noise."""
    normalise_observations: bool = True
    """Standardise observations by their running statistics."""

    # Sampling
    num_envs_per_env_runner: int = Field(64, ge=1, le=16384)
    """Environments stepped together."""
    rollout_fragment_length: int = Field(125, ge=1)
    """Steps of each environment between updates."""
    rollouts_per_iteration: int = Field(4, ge=1, le=10_000)
    """Updates for each row of the curves, and for each look the combiner takes at the cost."""
    num_env_runners: int = Field(0, ge=0, le=256)
    """Sampling processes; 0 samples in the trial's own."""
    num_learners: int = Field(0, ge=0, le=64)
    """Learning processes; 0 learns in the trial's own."""

    # Advantages and critics
    gamma: float = Field(0.995, ge=0, le=1)
    """The discount, for reward and cost."""
    gae_lambda: float = Field(0.97, ge=0, le=1)
    """The λ of generalised advantage estimation."""
    bootstrap_truncation: bool = True
    """Value a truncated episode as if it went on. If not, it ends, and the critics see the time."""
    standardise: Literal["both", "reward", "neither"] = "both"
    """Which advantages are divided by their standard deviation. Both are always centred."""
    critic_lr: float = Field(3e-3, gt=0)
    """The critics' Adam step size."""
    critic_epochs: int = Field(2, ge=1, le=1000)
    """The critics' passes over each rollout."""
    critic_l2: float = Field(0, ge=0)
    """Weight penalty on the critics."""
    grad_clip: float = Field(0, ge=0)
    """The longest gradient given to Adam; 0 for no limit."""
    minibatch_size: int = Field(1000, ge=1)
    """Steps in each Adam update."""
    final_lr_fraction: float = Field(0.05, ge=0, le=1)
    """Step sizes and the trust region shrink linearly, to this share of themselves at the end."""

    # The clipped surrogate
    lr: float = Field(2e-3, gt=0)
    """The actor's Adam step size."""
    std_lr_factor: float = Field(0.35, gt=0)
    """The step size for the logarithm of the action noise, as a multiple of `lr`."""
    num_epochs: int = Field(2, ge=1, le=1000)
    """The actor's passes over each rollout."""
    clip_param: float = Field(0.2, gt=0)
    """The probability ratio is clipped to 1 ± this."""
    stop_kl: float = Field(0, ge=0)
    """End the actor's passes once the KL divergence passes this; 0 for never."""
    unit_step: bool = True
    """Scale the combined gradient to unit length before Adam."""

    # The trust region
    max_kl: float = Field(0.01, gt=0)
    """The trust region's size."""
    kl_over_actions: Literal["sum", "mean"] = "sum"
    """Whether `max_kl` bounds the sum or the mean over continuous actions."""
    cg_iterations: int = Field(10, ge=1, le=10_000)
    """Conjugate gradient iterations; it stops sooner only at the limit of precision."""
    cg_damping: float = Field(0.1, gt=0)
    """Added to the Fisher matrix's diagonal."""
    cg_error_bound: bool = False
    """Also log a bound on the conjugate gradient's forward error, at extra cost."""
    fisher_samples: int = Field(2000, ge=1)
    """Steps on which the Fisher matrix is estimated."""
    line_search_steps: int = Field(10, ge=1, le=200)
    """Step lengths tried, each 0.8 of the last."""
    cpo_violation: Literal["per-step", "per-episode"] = "per-step"
    """Whether CPO divides the excess cost by the episode length, as its gradient's units need."""
    cpo_margin_gain: float = Field(0.1, ge=0)
    """How fast CPO tightens its constraint while the cost stays over; 0 for CPO as published."""

    # Holding the limit
    cost_window: int = Field(20, ge=1, le=100_000)
    """The combiner sees the iteration's episodes, topped up with earlier ones to this many."""
    cost_margin: float = Field(5, ge=0)
    """Aim under the limit by this many standard errors of the final test; at most by a quarter."""
    min_cost_margin: float = Field(0, ge=0, le=0.25)
    """Aim under it by at least this share: a steady cost still wanders as the policy moves."""
    candidates: int = Field(20, ge=1, le=40)
    """The final policy is chosen among this many, saved at every 2.5% of training up to its end."""
    test_episodes: int = Field(0, ge=0, le=1_000_000)
    """Fresh episodes on which the final policy is scored; 0 to go by `test_share`."""
    validation_episodes: int = Field(0, ge=0, le=1_000_000)
    """Episodes for choosing it, over all candidates; 0 for as many as in the test."""
    test_share: float = Field(0.25, gt=0, le=10)
    """The test's length as a share of training's, kept within 20 to 4,000 episodes."""

    # CONTROL
    threshold_rule: Literal["band", "stepped", "printed"] = "band"
    """How the perturbation's threshold follows the cost."""
    rebalance_on: Literal["normalised", "raw"] = "normalised"
    """Which gradients the re-balanced weights multiply."""
    initial_threshold: float = Field(0.55, ge=0, le=1)
    """The threshold at the start."""
    band_width: float = Field(0.05, ge=0, le=1)
    """The reward's share stays within this of the threshold."""
    band_kp: float = Field(0.35, ge=0)
    """The band's proportional gain on the relative excess cost."""
    band_ki: float = Field(0.03, ge=0)
    """The band's integral gain, per iteration."""
    threshold_interval: int = Field(100_000, ge=1)
    """Steps between moves of a stepped or printed threshold."""

    # Fixed weights and Lagrangians
    cost_weight: float = Field(0.5, ge=0, le=1)
    """The cost's share in `linear`."""
    multiplier_rule: Literal["pid", "classic", "softplus"] = "pid"
    """PID control, or Adam on the multiplier (clamped at 0) or on its softplus parameter."""
    initial_multiplier: float = Field(0.8, ge=0, le=100)
    """The Lagrange multiplier at the start."""
    multiplier_lr: float = Field(0.035, gt=0)
    """Adam's step size for a classic or softplus multiplier."""
    pid_kp: float = Field(1.1, ge=0)
    """The multiplier's proportional gain on the relative excess cost."""
    pid_ki: float = Field(0.1, ge=0)
    """Its integral gain, per iteration."""
    pid_kd: float = Field(0, ge=0)
    """Its gain on rises in cost."""

    @property
    def rollout_steps(self) -> int:
        """Environment steps in one update."""
        envs = self.num_envs_per_env_runner * max(self.num_env_runners, 1)
        return envs * self.rollout_fragment_length

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not max(self.num_learners, 2) <= self.rollout_steps <= MAX_ROLLOUT_STEPS:
            raise ValueError(
                f"environments × rollout_fragment_length is {self.rollout_steps:,}: it must be at "
                f"least 2, no less than num_learners, and at most {MAX_ROLLOUT_STEPS:,}"
            )
        if min(self.minibatch_size, self.fisher_samples) < 2 * self.num_learners:
            raise ValueError("minibatch_size and fisher_samples must be twice num_learners or more")
        return self
