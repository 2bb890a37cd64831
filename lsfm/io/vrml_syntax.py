"""The syntax that VRML 1 and 2 share: nodes with fields, and names for nodes.

No light library reads VRML, and VTK's reader doubles the vertices along seams.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

import numpy as np

from lsfm.errors import ReadError
from lsfm.io.numbers import damaged_line, padded, some_numbers

TOKEN = re.compile(
    rb'(?:[\s,]|#[^\n\r]*+)*+("(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,#{}\[\]"]++|\Z)', re.DOTALL
)
NUMBER_START = re.compile(rb"[-+.\d]|nan\b|inf\b", re.IGNORECASE)
# An "e" belongs to a number only after a digit or a dot; otherwise it starts a field's name.
NUMBERS = re.compile(rb"(?:[-+.\d\s,]++|(?<=[.\d])[eE]|#[^\n\r]*+|(?i:nan|inf)\b)*+")
HEXADECIMALS = re.compile(rb"(?:[\s,]*+(?:0[xX][\da-fA-F]++|\d++|#[^\n\r]*+))*+")
AS_NUMBERS = bytes.maketrans(b",", b" ")


@dataclass(eq=False)
class Node:
    """A node's fields: arrays of numbers, words or strings, and nodes.

    The children of a VRML 1 node, which stand in no field, are under the name ``children``.
    """

    kind: str
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    words: dict[str, list[str]] = field(default_factory=dict)
    nodes: dict[str, list[Node]] = field(default_factory=dict)

    def child(self, name: str) -> Node:
        """Return the node in a field, or an empty one."""
        return next(iter(self.nodes.get(name, [])), Node(""))

    def rows(self, name: str, width: int) -> np.ndarray:
        """Return the numbers of a field, shape (n, width)."""
        values = self.numbers.get(name, np.empty(0))
        if len(values) % width:
            raise ReadError(
                f"the {len(values):,} numbers of {self.kind} {name} are no rows of {width}"
            )
        return values.reshape(-1, width)

    def word(self, name: str) -> str:
        """Return the first word or string of a field, or an empty one."""
        return next(iter(self.words.get(name, [])), "")


def parse_vrml(content: bytes) -> Node:
    """Return a group with the nodes of a file as its children."""
    return _Parser(content).body(Node("Group"), b"")


class _Parser:
    def __init__(self, content: bytes) -> None:
        self.text, self.at, self.start = padded(content), 0, 0
        self.named: dict[bytes, Node] = {}

    def take(self) -> bytes:
        if not (token := TOKEN.match(self.text, self.at)):
            raise ReadError("it is cut short: a string has no end")
        self.start, self.at = token.span(1)
        return token[1]

    def peek(self, ahead: int = 0) -> bytes:
        at = self.at
        token = [self.take() for _ in range(ahead + 1)][-1]
        self.at = at
        return token

    def at_node(self) -> bool:
        token = self.peek()
        return token in (b"DEF", b"USE") or (token[:1].isalpha() and self.peek(1) == b"{")

    def node(self) -> Node:
        token, name = self.take(), None
        if token == b"USE":
            return self.named.get(self.take()) or Node("")
        if token == b"DEF":
            name = self.take()
            while self.peek() and self.peek(1) != b"{":  # exporters put spaces in names
                self.take()
            token = self.take()
        self.take()
        node = self.body(Node(token.decode("latin-1")), b"}")
        if name:
            self.named[name] = node
        return node

    def body(self, node: Node, end: bytes) -> Node:
        while (token := self.peek()) != end:
            if not token:
                raise ReadError(f"it is cut short: {node.kind} has no end")
            if token in (b"PROTO", b"EXTERNPROTO"):
                self.skip_prototype()
            elif token == b"ROUTE":
                for _ in range(4):
                    self.take()
            elif self.at_node():
                node.nodes.setdefault("children", []).append(self.node())
            elif node.kind == "Script":
                self.skip_brackets()
            elif token[:1].isalpha():
                self.value(node, self.take().decode("latin-1"))
            elif token in (b"|", b")") or token.startswith((b"(", b"|")):  # VRML 1's sets of flags
                self.take()
            else:
                self.take()
                raise damaged_line(self.text, self.start)
        self.take()
        return node

    def value(self, node: Node, name: str) -> None:
        if name == "image" and node.kind in ("Texture2", "PixelTexture"):
            node.numbers[name] = self.pixels()
        elif self.peek() == b"[":
            self.take()
            while self.peek() != b"]":
                self.item(node, name)
            self.take()
        elif self.peek() != b"}":
            self.item(node, name)

    def item(self, node: Node, name: str) -> None:
        if NUMBER_START.match(self.peek()):
            node.numbers[name] = self.numbers()
        elif self.at_node():
            node.nodes.setdefault(name, []).append(self.node())
        elif not (token := self.take()):
            raise ReadError(f"it is cut short: the {name} of {node.kind} has no end")
        elif name in node.numbers or token in b"{}[]":
            raise damaged_line(self.text, self.start)
        else:
            node.words.setdefault(name, []).append(os.fsdecode(token.strip(b'"')))

    def numbers(self) -> np.ndarray:
        """Read numbers up to the next word or bracket."""
        self.peek()
        start = self.start
        end = NUMBERS.match(self.text, start).end()  # type: ignore[union-attr]
        text = padded(self.text[start:end].translate(AS_NUMBERS))
        values, _, stop = some_numbers(text, 0, len(text))
        if stop < len(text) or not len(values):
            raise damaged_line(self.text, start + min(stop, end - start))
        self.at = end
        return values.copy()

    def pixels(self) -> np.ndarray:
        run = HEXADECIMALS.match(self.text, self.at)
        assert run is not None
        self.at = run.end()
        fields = re.sub(rb"#[^\n\r]*|,", b" ", run[0]).split()
        return np.array([int(f, 16 if f[1:2] in (b"x", b"X") else 10) for f in fields], np.uint32)

    def skip_prototype(self) -> None:
        for _ in range(4):  # the keyword, the name, the fields, and the body or its address
            self.skip_brackets()

    def skip_brackets(self) -> None:
        """Pass one token, or all up to its partner if it opens a bracket."""
        depth = 0
        while token := self.take():
            depth += (token in (b"{", b"[")) - (token in (b"}", b"]"))
            if depth <= 0:
                return
