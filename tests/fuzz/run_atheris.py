"""Fuzzes the decoders. Its arguments are libFuzzer's: flags, or a finding's file to run again."""

import json
import sys
import warnings
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["opwire", "opwire_service"]):
    from opwire import InternalError, OpwireError
    from opwire.wire import binary, json_slices, json_text
    from tests.fuzz import documents
    from tests.fuzz.decoders import decode, seeds
    from tests.support.wire import DTYPES, pack, unpack

FOLDER = Path(__file__).parents[2] / ".fuzz"
WORDS = [*documents.KEYS, *documents.NAMES, *documents.NUMBERS, *(d.name for d in DTYPES)]
TOKENS = [*map(json.dumps, WORDS), '"data":[', "NaN", "-Infinity", "true", "null", "1e999"]
TOKENS += ["OPW1", "\\ud800", "\\u0000", "\ufeff", "[" * 40, "]" * 40]
TOKENS += ['"id":', '"cancel":true', '"method":', '"path":', '"headers":']


def run(body):
    try:
        decode(body)
    except InternalError:
        raise
    except OpwireError as error:
        json_text.dump(error.problem)


def mutate(body, max_size, seed):
    """Most changes of bytes only break the JSON, so half of the changes are of its values."""
    random = Random(seed)
    if random.random() < 0.5:
        try:
            is_binary = body.startswith(binary.MAGIC)
            document, data = unpack(body) if is_binary else (json.loads(body), b"")
            if random.random() < 0.1:
                document = documents.descriptor(random.choice(documents.ENTRIES), random)
                document = random.choice([document, documents.graph(document, 1)])
            if random.random() < 0.2:
                is_binary, data = True, random.randbytes(random.randrange(33))
            else:
                document = documents.mutated(document, random)
            return (pack(document, data) if is_binary else json.dumps(document).encode())[:max_size]
        except Exception:  # It was broken already.
            pass
    return atheris.Mutate(body, max_size)


def main():
    warnings.simplefilter("error")
    json_slices.SLICE_BYTES = 1 << 10  # So that short bodies have several slices.
    corpus, dictionary = FOLDER / "corpus", FOLDER / "dictionary"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in token.encode()) for token in TOKENS)
    dictionary.write_text("".join(f'"{token}"\n' for token in escaped))
    words = [*sys.argv, f"-dict={dictionary}", f"-artifact_prefix={FOLDER}/"]
    words += ["-max_len=16384", "-timeout=10"]
    if all(word.startswith("-") for word in sys.argv[1:]):
        words.append(str(corpus))
    atheris.Setup(words, run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
