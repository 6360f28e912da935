"""The floor for a small request: a FastAPI route that reads JSON and writes it back."""

import sys

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from benchmarks.servers import HOST

app = FastAPI()


@app.post("/")
async def echo(request: Request) -> JSONResponse:
    return JSONResponse(await request.json())


if __name__ == "__main__":
    uvicorn.run(
        app, host=HOST, port=int(sys.argv[1]), loop="uvloop", http="httptools", access_log=False
    )
