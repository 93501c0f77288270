"""The peers behind FastAPI, in the manner of `benchmarks.baseline`."""

import argparse
from typing import Any

import numpy as np
import uvicorn
from fastapi import FastAPI, Response, UploadFile
from pydantic import BaseModel

from benchmarks.wide.jobs import jobs

PEERS = {job.name: job.peer for job in jobs(100)}
app = FastAPI()


class Data(BaseModel):
    x: list[float] | list[list[float]] | list[str] | None = None
    y: list[float | None] | list[list[float | None]] | None = None
    weights: list[float] | None = None
    sigma: float | None = None
    x_sigma: float | None = None
    range: list[float] | None = None


def as_arrays(values: Any) -> Any:
    if not isinstance(values, list):
        return values
    if isinstance(values[0], list):
        return [np.array(series, float) for series in values]
    return np.array(values, "datetime64[s]" if isinstance(values[0], str) else float)


def as_json(answer: Any) -> Any:
    if isinstance(answer, bytes):
        return Response(answer)
    if isinstance(answer, dict):
        return {name: as_json(value) for name, value in answer.items()}
    return answer.tolist() if isinstance(answer, np.ndarray | np.generic) else answer


@app.post("/json")
async def from_json(job: str, data: Data) -> dict[str, Any]:
    return as_json(PEERS[job]({name: as_arrays(values) for name, values in data}))


@app.post("/file")
async def from_file(job: str, file: UploadFile) -> dict[str, Any]:
    return as_json(PEERS[job]({"file": await file.read()}))


@app.get("/readyz")
async def ready() -> dict[str, bool]:
    return {"ready": True}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    uvicorn.run(app, port=parser.parse_args().port, log_level="warning", timeout_keep_alive=600)
