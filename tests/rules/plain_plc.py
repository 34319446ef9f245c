"""A strict little PLC: it runs the tree that tree-sitter's IEC 61131-3 grammar makes of Structured Text.

It refuses what a compiler would: a syntax error, a name that is undeclared or declared twice, and mixed types. As the
standard allows, it works out both sides of AND and OR.
"""

import math
import operator

import numpy as np
import tree_sitter
import tree_sitter_iec61131_3_st

PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_iec61131_3_st.language()))
ZEROS = {"lreal": 0.0, "dint": 0, "bool": False}
OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "and": "and_", "or": "or_"}
OPERATORS |= {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "<>": "ne"}
STANDARD = {  # each with the type of its arguments
    "min": (float, min),
    "max": (float, max),
    "abs": (float, abs),
    "sqrt": (float, math.sqrt),
    "lreal_to_real": (float, np.float32),
    "real_to_lreal": (np.float32, float),
    "lreal_to_lint": (float, round),
    "lreal_to_dint": (float, round),
    "lint_to_lreal": (int, float),
    "dint_to_lreal": (int, float),
}


class Returned(Exception):
    pass


def text(node):
    return node.text.decode().lower()


def parts(node):
    return [child for child in node.named_children if child.type != "comment"]


class Block:
    """The source's one function block. `cells` holds each variable in a list of one, so that it can be shared."""

    def __init__(self, source):
        root = PARSER.parse(source.encode("ascii")).root_node
        assert not root.has_error, source
        *functions, self.node = parts(root)
        assert self.node.type == "function_block_declaration"
        self.functions = {text(each.child_by_field_name("name")): each for each in functions}
        self.cells = self.declare(self.node, "var_input", "var_output", "var_block", "var_temp")
        self.inputs, self.outputs = (list(self.declare(self.node, kind)) for kind in ("var_input", "var_output"))
        self.temporary = self.declare(self.node, "var_temp")

    def __call__(self, **inputs):
        self.cells |= {
            name: [cell[0].copy() if type(cell[0]) is list else cell[0]] for name, cell in self.temporary.items()
        }
        self.cells |= {name: [value] for name, value in inputs.items()}
        self.enter(self.node, self.cells)
        return {name: self.cells[name][0] for name in self.outputs}

    def declare(self, node, *kinds):
        cells = {}
        for line in (line for section in parts(node) if section.type in kinds for line in parts(section)):
            if line.type == "variable_declaration":
                name, kind, *given = parts(line)
                assert text(name) not in cells and "__" not in text(name) and not text(name).endswith("_")
                if kind.type != "array_type":
                    cells[text(name)] = [ZEROS[text(kind)]]
                    continue
                size = int(text(parts(parts(kind)[0])[1])) + 1
                if given and given[0].type == "array_repetition":
                    given = parts(given[0])[1:] * int(text(parts(given[0])[0]))
                cells[text(name)] = [[self.value(each, {}) for each in given] or [ZEROS[text(parts(kind)[1])]] * size]
                assert len(cells[text(name)][0]) == size
        return cells

    def enter(self, node, cells):
        try:
            self.run(node.children_by_field_name("body"), cells)
        except Returned:
            return

    def run(self, statements, cells):
        for node in (each for each in statements if each.is_named):
            field = node.child_by_field_name
            if node.type == "assignment_statement":
                (holder, index), value = self.place(field("left"), cells), self.value(field("right"), cells)
                assert type(holder[index]) is type(value), node.text
                holder[index] = value
            elif node.type == "if_statement":
                for branch in [node, *(each for each in parts(node) if each.type.endswith("_clause"))]:
                    if branch.type == "else_clause" or self.value(branch.child_by_field_name("condition"), cells):
                        self.run(branch.children_by_field_name("consequence" if branch is node else "body"), cells)
                        break
            elif node.type == "for_statement":
                for count in range(self.value(field("start"), cells), self.value(field("end"), cells) + 1):
                    cells[text(field("control"))][0] = count
                    self.run(node.children_by_field_name("body"), cells)
            elif node.type == "return_statement":
                raise Returned
            else:
                assert node.type in ("empty_statement", "comment")

    def place(self, node, cells):
        if node.type == "identifier":
            return cells[text(node)], 0
        array, index = (self.value(each, cells) for each in parts(node))
        assert type(index) is int and index >= 0
        return array, index

    def value(self, node, cells):
        match node.type:
            case "real_literal" | "integer_literal":
                return (float if node.type == "real_literal" else int)(text(node))
            case "boolean_literal":
                return text(node) == "true"
            case "parenthesized_expression":
                return self.value(parts(node)[0], cells)
            case "unary_expression":
                operand, is_not = self.value(parts(node)[0], cells), text(node.children[0]) == "not"
                assert type(operand) is (bool if is_not else float)
                return not operand if is_not else -operand
            case "binary_expression":
                left, right = (self.value(each, cells) for each in parts(node))
                assert type(left) is type(right), node.text
                return getattr(operator, OPERATORS[text(node.children[1])])(left, right)
            case "call_expression":
                return self.call(text(parts(node)[0]), parts(parts(node)[1]), cells)
        holder, index = self.place(node, cells)
        return holder[index]

    def call(self, name, arguments, cells):
        values = [self.value(each, cells) for each in arguments]
        if name in STANDARD:
            assert {type(each) for each in values} == {STANDARD[name][0]}
            return STANDARD[name][1](*values)
        function = self.functions[name]
        own = dict(zip(self.declare(function, "var_input", "var_in_out"), ([each] for each in values), strict=True))
        own |= {shared: cells[text(arguments[-1])] for shared in self.declare(function, "var_in_out")} | {name: [0.0]}
        self.enter(function, own)
        return own[name][0]
