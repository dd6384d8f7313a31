"""Count the work in a compiled program's text. XLA's estimates of time are implausible."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_BYTES = {"pred": 1, "s8": 1, "u8": 1, "bf16": 2, "f16": 2, "s16": 2, "u16": 2, "f64": 8, "s64": 8}
_ARRAY = re.compile(r"\b(pred|[a-z]+\d+)\[([\d,]*)\]")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z-]*)\((.*)")
_CONTROL_FLOW = ("while", "conditional", "call")
_NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", *_CONTROL_FLOW)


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
    def bytes(self) -> int:
        return max((_BYTES.get(k, 4) * math.prod(shape) for k, shape in self.results), default=0)

    @property
    def callees(self) -> list[str]:
        named = re.findall(
            r"(?:body|condition|calls|to_apply|computations?)=(\{.*?\}|\S+)", self.details
        )
        return re.findall(r"%([\w.-]+)", " ".join(named))


class Module:
    def __init__(self, text: str) -> None:
        self.computations: dict[str, list[Instruction]] = {}
        for line in text.splitlines():
            if header := re.match(r"(ENTRY )?%(\S+) \(.*\{$", line):
                current = self.computations.setdefault("entry" if header[1] else header[2], [])
            elif found := _INSTRUCTION.match(line):
                arrays = _ARRAY.findall(found[2])
                results = [(k, tuple(int(n) for n in dims.split(",") if n)) for k, dims in arrays]
                current.append(Instruction(found[1], found[3], results, found[4]))

    def walk(self, root: str, *, into_fusions: bool = False) -> Iterator[Instruction]:
        """Each instruction once, in every branch and loop."""
        for instruction in self.computations[root]:
            yield instruction
            if instruction.operation in _CONTROL_FLOW or (
                into_fusions and instruction.operation == "fusion"
            ):
                for callee in instruction.callees:
                    yield from self.walk(callee, into_fusions=into_fusions)

    def kernels(self, root: str) -> list[Instruction]:
        return [each for each in self.walk(root) if each.operation not in _NO_KERNEL]

    def sorted_elements(self, root: str) -> int:
        """The inputs of all sorts, XLA's own and CUB's. Its top-k kernel does not sort."""
        return sum(
            each.elements
            for each in self.walk(root, into_fusions=True)
            if each.operation == "sort"
            or re.search(r'custom_call_target="[^"]*[Ss]ort', each.details)
        )

    def largest_loop(self) -> str:
        """The body of the outer loop that launches the most kernels."""
        loops = (each for each in self.walk("entry") if each.operation == "while")
        return max((c for loop in loops for c in loop.callees), key=lambda c: len(self.kernels(c)))
