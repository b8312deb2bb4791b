# The six runners, on the real package, with default settings.
name: velocity
algorithms: control
envs:
  - SafetyHopperVelocity-v1
  - SafetyHalfCheetahVelocity-v1
  - SafetyWalker2dVelocity-v1
  - SafetySwimmerVelocity-v1
  - SafetyAntVelocity-v1
  - SafetyHumanoidVelocity-v1
seeds: [1, 2, 3]
steps: 5M
