# Button1 with separate limits on hazards and gremlins.
name: two-costs
algorithms: [control, ppo-lag]
envs: SafetyPointButton1-v0
cost_limits: {cost_hazards: 10, cost_gremlins: 5}
seeds: [1, 2, 3]
steps: 10M
