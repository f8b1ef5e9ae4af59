"""Damaged network files, for the tests and for benchmarks/mutations.py."""

import gzip
import random
import re
import warnings

import diffbayes as db
from tests.formats import samples
from tests.helpers import random_network

_TOKEN = re.compile(rb"[\w.+-]+|\s+|.", re.DOTALL)
_INTRUDERS = [
    *b"""{ } ( ) [ ] ; , | " ' % # // /* */ = < > & \\ : <!-- ]]> &x; &#0; \x00 \xff \xc3\xa9 \xef\xbb\xbf
    0 1 -1 0.5 1e308 1e-320 1e999 nan inf 1_0 99999 4294967296 1000000000000000000000 null true [] {} ""
    table default property variable node potential class decision utility mau data states diffbayes_names %ff
    levels probs functable #1 @undef INFINITY CONSTANT""".split(),
    b"\n",
    b"(" * 200,
    b"[" * 2000,
    b"<a>" * 200,
    b"9" * 5000,
]


def originals(folder):
    """(file name, content) of sound files in every format and dialect."""
    by_hand = {
        "bif": [samples.BIF, samples.QUOTED_BIF],
        "xmlbif": [samples.XMLBIF, samples.OLD_XMLBIF],
        "net": [samples.NET, f"class garden {{ inputs = (); {samples.NET} }}"],
        "xdsl": [samples.GATES_XDSL, samples.DIAGNOSIS_XDSL],
        "dne": [samples.DNE, samples.GATES_DNE],
        "uai": [samples.UAI, samples.UAI.replace("BAYES", "MARKOV")],
        "evid": ["2 0 1 2 0\n", "1\n2 0 1 2 0\n"],
    }
    files = [(f"x.{extension}", text.encode()) for extension, texts in by_hand.items() for text in texts]
    awkward = db.BayesNet(
        {"größe (cm)": [], ' "b"\n': ["größe (cm)"]},
        {"größe (cm)": [0.25, 0.75], ' "b"\n': [[1, 0.5], [0, 0.5]]},
        {"größe (cm)": ["[2.45, 4.75)", "<1 & 2%"], ' "b"\n': [(1, None), 2.5]},
    )
    markov = db.MarkovNet({"a": [0, 1], "b": [0, 1, 2]}, [(["b"], [1, 2, 3]), ([], 4)])
    formats = [*samples.EXTENSIONS, "bif-quoted"]
    nets = awkward, samples.ANNOTATED, random_network(1), random_network(2, 4)
    jobs = [(net, format) for net in nets for format in formats]
    weighted = db.examples.oil_wildcatter().edit()
    weighted.add_utility("größe (€)", ["oil"], [1, 2, 3], weight=0.5)
    jobs += [(weighted.build(), format) for format in ("json", "xdsl", "net", "xmlbif", "dne")]
    for net, format in [*jobs, (markov, "json"), (markov, "uai")]:
        path = samples.save_quietly(net, folder / f"x.{format.split('-')[0]}", format=format)
        files.append((path.name, path.read_bytes()))
    return files


def mutated(content, rng):
    """`content` after one random fault, in its bytes, its words or its lines."""
    parts = rng.choice([_TOKEN.findall, _TOKEN.findall, lambda text: text.splitlines(True)])(content)
    if not parts:
        return content
    at, other = rng.randrange(len(parts)), rng.randrange(len(parts))
    match rng.randrange(9):
        case 0:
            return content[: rng.randrange(len(content))]
        case 1:
            at = rng.randrange(len(content))
            return content[:at] + bytes([rng.randrange(256)]) + content[at + 1 :]
        case 2:
            del parts[at : at + rng.choice([1, 1, 2, 10])]
        case 3:
            parts[at:at] = parts[at : at + rng.choice([1, 2, 10])] * rng.choice([1, 1, 70])
        case 4:
            parts[at], parts[other] = parts[other], parts[at]
        case 5:
            parts.insert(at, rng.choice(_INTRUDERS))
        case 6:
            parts[at] = rng.choice(_INTRUDERS)
        case _:  # a word for a word leaves the syntax sound, and so reaches the later checks
            parts = _TOKEN.findall(content)
            if words := [at for at, part in enumerate(parts) if part[:1].isalnum()]:
                parts[rng.choice(words)] = rng.choice([parts[rng.choice(words)], rng.choice(_INTRUDERS)])
    return b"".join(parts)


def damaged_file(files, seed, folder):
    """Writes the input numbered `seed`, and gives its path."""
    rng = random.Random(seed)
    name, content = rng.choice(files)
    if rng.random() < 0.03:
        name, content = f"{name}.gz", gzip.compress(content, mtime=0)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        content = mutated(content, rng)
    (folder / name).write_bytes(content)
    return folder / name


def outcome(path):
    """Either "loaded" or "refused". Any other error, or a warning from NumPy, is raised."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)
        try:
            result = db.load_evidence(path) if ".evid" in path.name else db.load(path)
        except db.FormatError as error:
            message = str(error)
        else:
            assert isinstance(
                result, dict if ".evid" in path.name else db.BayesNet | db.MarkovNet | db.InfluenceDiagram
            )
            return "loaded"
    assert message.startswith(str(path))
    return "refused"
