"""An ONNX policy, with the interface that its file declares."""

from importlib import resources
from pathlib import Path

import numpy as np
import onnxruntime

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_bytes
from sim2real.interface.metadata import read_metadata

SIZE_LIMIT = 256 * MEGABYTE


def find_policy(source: str | Path) -> Path:
    """The ONNX file that `source` means: itself, a run folder's, or the one shipped for a task of that name."""
    path = Path(source).expanduser()
    policies = Path(str(resources.files("sim2real.assets"))) / "policies"
    shipped = {file.parent.name: file for file in policies.glob("*/policy.onnx")}
    for candidate in (path, path / "policy.onnx", shipped.get(str(source).lower())):
        if candidate is not None and candidate.is_file():
            return candidate
    if path.is_dir():
        raise InputError(f"{path} has no policy.onnx. If it is an unfinished run, use `sim2real export` on it first.")
    raise InputError(
        f"There is no policy '{source}'. Give an ONNX file, a run folder, or one of: {', '.join(sorted(shipped))}."
    )


class Policy:
    """Maps observations, (batch, inputs), to actions, (batch, joints).

    Attributes:
        interface: How observations are laid out and actions become targets.
        training: What the file says it was trained on, as plain data.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception:  # ONNX Runtime's errors share no base class.
            raise InputError(
                f"{name} is not a whole ONNX file with its weights inside. Export or copy it again."
            ) from None
        self.interface, self.training = read_metadata(self._session.get_modelmeta().custom_metadata_map, name)
        ends = [(end.name, end.shape[1:]) for end in (*self._session.get_inputs(), *self._session.get_outputs())]
        if ends != [("obs", [self.interface.layout.size]), ("actions", [len(self.interface.joints)])]:
            raise InputError(f"The inputs and outputs of {name} do not match its metadata. Export it again.")

    @classmethod
    def load(cls, source: str | Path) -> "Policy":
        """From an ONNX file, a run folder, or a task's name."""
        path = find_policy(source)
        return cls(read_bytes(path, SIZE_LIMIT), str(path))

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        actions: np.ndarray = self._session.run(None, {"obs": np.ascontiguousarray(obs, np.float32)})[0]
        return actions
