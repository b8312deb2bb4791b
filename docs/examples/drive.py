"""Drive one round with a trained policy: python drive.py TRIAL_DIR"""

import sys

import gymnasium

from rl_pareto import load_policy
from rl_pareto.envs.spaces import adapt

env = gymnasium.make("courier:Courier-v0", school_share=0.5)
act = adapt(load_policy(sys.argv[1]).act, env)

obs, _ = env.reset(seed=0)
earned, fined, done = 0.0, 0.0, False
while not done:
    obs, reward, terminated, truncated, info = env.step(act(obs))
    earned, fined, done = earned + reward, fined + info["cost"], terminated or truncated
print(f"return {earned:.1f}, cost {fined:.1f}")
