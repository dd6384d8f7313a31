"""Count the work in a compiled program's text. XLA's estimates of time are implausible."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_BYTES = {"pred": 1, "s8": 1, "u8": 1, "bf16": 2, "f16": 2, "s16": 2, "u16": 2, "f64": 8, "s64": 8}
_ARRAY = re.compile(r"\b(pred|[a-z]+\d+)\[([\d,]*)\]")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z-]*)\((.*)")
_CONTROL_FLOW = ("while", "conditional", "call")
_NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", *_CONTROL_FLOW)
_PICKS = ("slice", "dynamic-slice", "gather")
"""These read only a part of their first operand."""
_UPDATES = {"dynamic-update-slice": 1, "scatter": 2}
"""These change their first operand in place. The number is that of the operand which they write."""


class Instruction(NamedTuple):
    name: str
    operation: str
    results: list[tuple[str, tuple[int, ...]]]
    """The type and shape of each."""
    details: str

    @property
    def elements(self) -> int:
        return math.prod(self.results[0][1]) if self.results else 0

    @property
    def sizes(self) -> list[int]:
        """The bytes of each result."""
        return [_BYTES.get(kind, 4) * math.prod(shape) for kind, shape in self.results]

    @property
    def operands(self) -> list[str]:
        return re.findall(r"%([\w.-]+)", re.split(r"\), [a-z_-]+=", self.details)[0])

    @property
    def callees(self) -> list[str]:
        named = re.findall(
            r"(?:body|condition|calls|to_apply|computations?)=(\{.*?\}|\S+)", self.details
        )
        return re.findall(r"%([\w.-]+)", " ".join(named))

    @property
    def known_trips(self) -> int | None:
        found = re.search(r'"known_trip_count":\{"n":"(\d+)"', self.details)
        return int(found[1]) if found else None


class Work(NamedTuple):
    """What one run of a computation does. An inner loop counts by its trips, or once if unknown."""

    kernels: int
    read: int
    """Bytes. A kernel reads each operand once, but a gather counts every element that it picks."""
    written: int
    """Bytes. An update in place counts by its slice."""
    sorted_elements: int
    """The inputs of all sorts, XLA's own and CUB's. Its top-k kernel does not sort."""
    waits: int
    """The branches and loops whose condition the host must fetch from the device."""


class Module:
    def __init__(self, text: str) -> None:
        self.computations: dict[str, dict[str, Instruction]] = {}
        for line in text.splitlines():
            if header := re.match(r"(ENTRY )?%(\S+) \(.*\{$", line):
                current = self.computations.setdefault("entry" if header[1] else header[2], {})
            elif found := _INSTRUCTION.match(line):
                arrays = _ARRAY.findall(found[2])
                results = [(k, tuple(int(n) for n in dims.split(",") if n)) for k, dims in arrays]
                current[found[1]] = Instruction(found[1], found[3], results, found[4])

    def walk(self, root: str, *, into_fusions: bool = False) -> Iterator[Instruction]:
        """Each instruction once, in every branch and loop."""
        for instruction in self.computations[root].values():
            yield instruction
            if instruction.operation in _CONTROL_FLOW or (
                into_fusions and instruction.operation == "fusion"
            ):
                for callee in instruction.callees:
                    yield from self.walk(callee, into_fusions=into_fusions)

    def kernels(self, root: str) -> list[Instruction]:
        return [each for each in self.walk(root) if each.operation not in _NO_KERNEL]

    def largest_loop(self) -> str:
        """The body of the outer loop that launches the most kernels."""
        loops = (each for each in self.walk("entry") if each.operation == "while")
        return max((c for loop in loops for c in loop.callees), key=lambda c: len(self.kernels(c)))

    def work(self, root: str) -> Work:
        computation, parts = self.computations[root], [Work(0, 0, 0, 0, 0)]
        for each in computation.values():
            if each.operation in _CONTROL_FLOW:
                trips = each.known_trips
                # The host counts known trips itself, and never runs their condition.
                callees = re.findall(r"body=%([\w.-]+)", each.details) if trips else each.callees
                parts += [self.work(callee) for callee in callees] * (trips or 1)
                parts.append(Work(0, 0, 0, 0, int(each.operation != "call" and trips is None)))
            elif each.operation not in _NO_KERNEL:
                parts.append(self.kernel_work(each, computation))
        return Work(*map(sum, zip(*parts, strict=True)))

    def kernel_work(self, kernel: Instruction, computation: dict[str, Instruction]) -> Work:
        if kernel.operation == "fusion":
            body = self.computations[kernel.callees[0]]
        else:
            given = [computation[name] for name in kernel.operands]
            body = {each.name: each._replace(operation="parameter", details="") for each in given}
            body[kernel.name] = kernel
        sorts = (
            each.elements
            for each in body.values()
            if each.operation == "sort"
            or re.search(r'custom_call_target="[^"]*[Ss]ort', each.details)
        )
        return Work(1, _bytes_read(body), _bytes_written(body, [*body][-1]), sum(sorts), 0)


def _bytes_read(body: dict[str, Instruction]) -> int:
    """Go from a kernel's result back to its parameters, with the share of each that is needed."""
    asked: dict[str, list[float]] = defaultdict(list)
    total = 0.0
    for each in reversed(body.values()):
        shares = asked.get(each.name, [1.0])
        share = min(sum(shares), max(1.0, *shares))
        if each.operation == "parameter":
            total += share * sum(each.sizes)
        for place, operand in enumerate(body[name] for name in each.operands):
            if place == 0 and each.operation in _UPDATES:
                asked[operand.name].append(0.0)
            elif place == 0 and each.operation in _PICKS:
                asked[operand.name].append(share * each.elements / max(operand.elements, 1))
            else:
                asked[operand.name].append(share if operand.elements == each.elements else 1.0)
    return round(total)


def _bytes_written(body: dict[str, Instruction], name: str) -> int:
    result = body[name]
    if result.operation == "tuple":
        return sum(_bytes_written(body, part) for part in result.operands)
    if result.operation == "bitcast":
        return _bytes_written(body, result.operands[0])
    if result.operation in _UPDATES:
        return sum(body[result.operands[_UPDATES[result.operation]]].sizes)
    return sum(result.sizes)
