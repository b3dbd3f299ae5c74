"""A run of `drive` that only records, while a person poses the limp robot."""

from sim2real.deploy.hardware.controls import End
from sim2real.deploy.hardware.drive import Run
from sim2real.deploy.hardware.pace import Pace
from sim2real.runtime.recording import LIMP


class LimpRun(Run):
    """The policy only names the joints. The torque never goes on, and a row's targets are its angles."""

    opening = "Hold the robot upright: it will be limp."
    beginning = "Recording. Move its joints through the trick."

    def check(self) -> None:
        self._robot.check(self._repertoire.policies, lambda note: self._warn(note, note))

    def prepare(self) -> None:
        self._warn("stiff", self.release())

    def tick(self, pace: Pace) -> bool:
        self._poll()
        if (pace.ticks + pace.missed) * self._dt >= self._options.seconds:
            self._ask_to_end(End(f"Recorded for {self._options.seconds:g} s."))
        if self._end:
            return False
        if (readings := self._robot.read()) is not None:
            self._record(pace, pace.elapsed, readings, {}, readings.joint_pos[0], {"doing": LIMP})
        return True
