import argparse
import json
import sys
from pathlib import Path
from typing import Any

from inspector.cli.output import NOTHING_FOUND
from inspector.errors import InputError
from inspector.files import atomic_write, read_text
from inspector.model.options.codec import encode_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "options",
        nargs="?",
        default="-",
        help="""JSON, such as '{"T": "int32"}'; by default, standard input""",
    )
    parser.add_argument("--op", help="the op's name, if it is a Flex op or takes a raw struct")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--hex", action="store_true", help="print hex instead of byte values")
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("-o", "--output", type=Path, help="write the raw bytes to this file")


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The options are not JSON: {error}.") from None


def main(arguments: argparse.Namespace) -> int:
    text = read_text(sys.stdin.buffer.read()) if arguments.options == "-" else arguments.options
    data = encode_options(parse_json(text), arguments.op)
    if arguments.output:
        with atomic_write(arguments.output) as file:
            file.write(data)
    elif arguments.json:
        print(json.dumps({"bytes": list(data), "hex": data.hex()}))
    else:
        print(data.hex() if arguments.hex else ", ".join(map(str, data)))
    return NOTHING_FOUND
