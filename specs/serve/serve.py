"""Answers POST /predict {"pixels": [64 numbers from 0 to 16]} with {"digit": 7, "model": "3"}.

A version of the model is a folder with weights.npz: `w` (64 x 10) and `b` (10), for the pixels divided by 16.
"""

import os
from pathlib import Path

import litserve
import numpy as np
from fastapi import HTTPException


class Digits(litserve.LitAPI):
    def __init__(self, folder: Path, version: str) -> None:
        super().__init__()
        # Here rather than in `setup`, so that weights which cannot be used end the command, and say why.
        with np.load(folder / "weights.npz") as weights:
            self.w, self.b, self.version = weights["w"], weights["b"], version
        if (self.w.shape, self.b.shape) != ((64, 10), (10,)):
            raise ValueError(f"w is {self.w.shape} and b is {self.b.shape}, where (64, 10) and (10,) are needed")

    def decode_request(self, request):
        try:
            return np.array(request["pixels"], dtype=float).reshape(64) / 16
        except (KeyError, TypeError, ValueError):
            raise HTTPException(400, 'Send {"pixels": [...]}, with 64 numbers.') from None

    def predict(self, pixels):
        return int(np.argmax(pixels @ self.w + self.b))

    def encode_response(self, digit):
        return {"digit": digit, "model": self.version}


if __name__ == "__main__":
    api = Digits(Path(os.environ["YARNML_MODEL"]), os.environ["YARNML_MODEL_VERSION"])
    # LitServe's documentation pages would be open to all. Loopback will do, since the agent has the public address.
    server = litserve.LitServer(api, accelerator="cpu", disable_openapi_url=True)
    server.run("127.0.0.1", os.environ["YARNML_PORT"], log_level="warning", generate_client_file=False)
