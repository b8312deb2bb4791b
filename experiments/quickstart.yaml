# CONTROL on Goal1 at two cost limits, in about two minutes.
name: quickstart
algorithms: control
envs: SafetyPointGoal1-v0
cost_limits: [25, 15]
seeds: 1
steps: 10M
