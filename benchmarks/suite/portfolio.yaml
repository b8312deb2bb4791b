algorithms: [control, ppo-lag, "portfolio:markowitz"]
envs: portfolio:Portfolio-v0
cost_limits: [{cost: {limit: 8, cvar: 0.1}}]
seeds: [1, 2, 3]
steps: 10M
