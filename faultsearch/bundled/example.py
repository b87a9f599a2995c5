"""Prints what `faultsearch predict` would for a table, a recording, a folder or a catalog.

    pip install -r requirements.txt
    python example.py DATA

It needs neither Ray nor torch. faultsearch.zip holds the code that reads and describes the data.
"""

import argparse
import sys
from pathlib import Path

import onnxruntime

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "faultsearch.zip"))
READING = ("rate", "rpm", "bearing", "channel", "decimal")


def main() -> None:
    from faultsearch.data.options import DataOptions
    from faultsearch.errors import InputError
    from faultsearch.formats import render_parts
    from faultsearch.serving.bundle import BundleManifest
    from faultsearch.serving.onnx_inputs import onnx_inputs
    from faultsearch.serving.predict import predict

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--onnx", default="model.onnx", help="or model.int8.onnx")
    parser.add_argument("--per", default="recording", help="or window")
    parser.add_argument("--rate", help="of a recording that does not state it, in hertz")
    parser.add_argument("--rpm", help="the shaft's speed")
    parser.add_argument("--bearing", help="BPFI,BPFO,BSF,FTF, in orders of the shaft's speed")
    parser.add_argument("--channel", action="append", default=[])
    parser.add_argument("--decimal", help="a table's decimal mark, if it is ambiguous")
    given = parser.parse_args()

    manifest = BundleManifest.model_validate_json((HERE / "model.json").read_bytes())
    session = onnxruntime.InferenceSession(HERE / given.onnx)
    try:
        answers = predict(
            manifest,
            lambda rows: session.run(None, onnx_inputs(manifest, rows)),
            given.data,
            DataOptions.of(**{name: getattr(given, name) for name in READING}),
            given.per,
        )
        sys.stdout.writelines(render_parts(answers, "csv"))
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
