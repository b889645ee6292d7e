"""The clocks that the engine runs on."""

import math
import time
from dataclasses import dataclass

NAP_S = 1


@dataclass(frozen=True)
class WallClock:
    """Real time, or time that has run `speed` times faster since it read `origin` at the real time `since`."""

    speed: float = 1
    since: float = 0
    origin: float = 0

    def now(self) -> float:
        return self.origin + (time.time() - self.since) * self.speed

    def sleep_until(self, moment: float) -> None:
        time.sleep(min(NAP_S, max(0, (moment - self.now()) / self.speed)))


@dataclass
class VirtualClock:
    """Jumps to each moment that is waited for."""

    time: float = 0

    def now(self) -> float:
        return self.time

    def sleep_until(self, moment: float) -> None:
        if moment == math.inf:
            raise RuntimeError("a virtual clock was asked to wait for ever")
        self.time = max(self.time, moment)
