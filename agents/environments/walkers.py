"""Gymnasium's Hopper and Walker2d, bit for bit, with less work around the physics.

Gymnasium checks and clips a dozen numbers with NumPy calls, which together cost as much as half of the physics. These
classes keep its `step` and its rewards, and replace only those helpers.
"""

from typing import Any

import numpy as np
from gymnasium.envs.mujoco import hopper_v4, hopper_v5, walker2d_v4, walker2d_v5
from numpy.typing import NDArray

FASTEST = 10.0  # observed velocities are clipped to this size


class _Walking:
    data: Any
    _ctrl_cost_weight: float
    _exclude_current_positions_from_observation: bool
    _healthy_z_range: tuple[float, float]
    _healthy_angle_range: tuple[float, float]

    @property
    def is_healthy(self) -> bool:
        _, height, angle, *_ = self.data.qpos.tolist()
        (lowest, highest), (least_angle, most_angle) = self._healthy_z_range, self._healthy_angle_range
        return bool(lowest < height < highest and least_angle < angle < most_angle)

    def control_cost(self, action: NDArray[Any]) -> Any:
        return self._ctrl_cost_weight * np.add.reduce(np.square(action))

    def _get_obs(self) -> NDArray[np.float64]:
        positions = self.data.qpos.tolist()[self._exclude_current_positions_from_observation :]
        speeds = [FASTEST if v > FASTEST else -FASTEST if v < -FASTEST else v for v in self.data.qvel.tolist()]
        return np.array(positions + speeds)


class _Hopping(_Walking):
    _healthy_state_range: tuple[float, float]

    @property
    def is_healthy(self) -> bool:
        low, high = self._healthy_state_range
        for value in self.data.qpos.tolist()[2:] + self.data.qvel.tolist():
            if not low < value < high:
                return False
        return super().is_healthy


class _Version4(_Walking):
    _healthy_reward: float
    _terminate_when_unhealthy: bool

    @property
    def healthy_reward(self) -> float:
        """Asks for the flag first, which usually spares a second check of the robot's health in each step."""
        return float(self._terminate_when_unhealthy or self.is_healthy) * self._healthy_reward


class HopperV4(_Version4, _Hopping, hopper_v4.HopperEnv):
    pass


class HopperV5(_Hopping, hopper_v5.HopperEnv):
    pass


class Walker2dV4(_Version4, walker2d_v4.Walker2dEnv):
    pass


class Walker2dV5(_Walking, walker2d_v5.Walker2dEnv):
    pass
