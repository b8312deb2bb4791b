"""The off-policy methods: soft actor-critic (Haarnoja et al., 2018) under the usual combiners."""

from rl_pareto.algorithms.base import Method
from rl_pareto.algorithms.control import Control, JointPareto
from rl_pareto.algorithms.lagrangian import Lagrange
from rl_pareto.learning.joint import Joint

SAC_LAG = Method("Off-policy, with a Lagrange multiplier on cost", Lagrange, "replay", joint=Joint)
# A critic's gradient has little noise. Divided by its length, it would never let the actor settle.
CONTROL_SAC = Method(
    "Off-policy CONTROL, for when steps are dear",
    Control,
    "replay",
    defaults={"rebalance_on": "raw", "band_width": 0.02},
    joint=JointPareto,
)
