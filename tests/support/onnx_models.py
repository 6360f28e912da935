from onnx import numpy_helper, parser


def model_of(text, opset=18, functions="", **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]>'
    model = parser.parse_model(f"{header} main {text} {functions}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model
