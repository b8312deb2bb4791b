# The off-policy methods, with default settings.
name: off-policy
algorithms: [control-sac, sac-lag]
envs: SafetyHalfCheetahVelocity-v1
seeds: [1, 2, 3]
steps: 250k
