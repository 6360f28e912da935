"""MLServer doing rsub_scalar, with everything that would slow it down switched off."""

import sys

import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

from benchmarks.servers import HOST


class ReverseSubtraction(MLModel):
    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        result = payload.parameters.num - NumpyCodec.decode_input(payload.inputs[0])
        output = NumpyCodec.encode_output("z", result)
        return InferenceResponse(model_name=self.name, outputs=[output])


async def serve(port: int) -> None:
    settings = Settings(
        host=HOST,  # Of all its listeners. The default is every interface.
        http_port=port,
        grpc_port=0,
        metrics_endpoint=None,  # No metrics listener, and no middleware for it.
        parallel_workers=0,  # A worker process would be sent each request as a pickle.
        gzip_enabled=False,
        debug=False,
    )
    model = ModelSettings(name="rsub", implementation=ReverseSubtraction)
    await MLServer(settings).start([model])


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
