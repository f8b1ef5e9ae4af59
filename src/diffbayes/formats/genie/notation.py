"""A node's expression in the notation of GeNIe's equations."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from diffbayes.errors import FormatError, NetworkError
from diffbayes.formats.common.formulas import ATOM, COMPARISON, POWER, PRODUCT, SUM, Term, UnwritableError
from diffbayes.formats.common.levels import number_text
from diffbayes.formats.genie.expressions import formula_of
from diffbayes.formulas.distributions import DISTRIBUTIONS, SOFTMAX
from diffbayes.formulas.expression import Call, Expression, Input, call, is_random, minus, operands
from diffbayes.formulas.syntax import Syntax
from diffbayes.network import BayesNet, Label
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.variable import Variable

_NAMED = {
    **{name: name.capitalize() for name in ("abs", "exp", "sqrt", "log10", "sin", "cos", "tan", "tanh")},
    **{name: name.capitalize() for name in ("normal", "lognormal", "uniform", "triangular", "beta", "gamma")},
    **{name: name.capitalize() for name in ("binomial", "poisson", "min", "max", "if")},
    "log": "Ln",
    "truncated_normal": "TruncNormal",
}
# Gamma(1,1) stands for GeNIe's Exponential and Weibull, whose conventions have not been confirmed.
_BUILT = {
    "log1p": "Ln(1+{0})",
    "sigmoid": "(1/(1+Exp(-{0})))",
    "exponential": "Gamma(1,{0})",
    "weibull": "({1}*Gamma(1,1)^(1/{0}))",
    "chisquare": "Gamma({0}/2,2)",
    "pareto": "({1}*(Exp(Gamma(1,1)/{0})-1))",
    "gumbel": "({0}-{1}*Ln(Gamma(1,1)))",
    "laplace": "({0}+{1}*(Gamma(1,1)-Gamma(1,1)))",
    "logistic": "({0}+{1}*Ln(Gamma(1,1)/Gamma(1,1)))",
    "student": "({1}+{2}*Normal(0,1)/Sqrt(Gamma({0}/2,2/{0})))",
}
_NAMES = {distribution: name for name, distribution in DISTRIBUTIONS.items()}
_COMPARISONS = {">0": ">", ">=0": ">=", "==0": "="}


def right_sides(net: BayesNet, shown: Mapping[Label, Variable]) -> dict[Label, str]:
    """Of each node that has an expression. `shown` has the file's names. Raises `UnwritableError`."""
    found = {}
    for v, node in net._nodes.items():
        if node.expression is None:
            continue
        if max(_uses(node.expression).values(), default=0) > 1:
            raise UnwritableError("it uses one draw twice, and GeNIe would draw anew", variable=v)
        found[v] = _Notation(net, v, shown).term(node.expression).within(SUM)
        parents = {shown[p].name: shown[p].states if shown[p].node else () for p in net.parents[v]}
        try:
            Syntax(formula_of(found[v], v, parents), v)
        except (FormatError, NetworkError):
            raise UnwritableError("its equation would be too long to read back", variable=v) from None
    return found


def _uses(expression: Expression) -> Counter[Call]:
    """How often each draw may be read in one case."""
    if not (isinstance(expression, Call) and expression.is_random):
        return Counter()
    uses = list(map(_uses, expression.arguments))
    if expression.operation == "if":
        return uses[0] + (uses[1] | uses[2])
    return sum(uses, Counter([expression] if expression.operation in _NAMES else []))


class _Notation:
    def __init__(self, net: BayesNet, variable: Label, shown: Mapping[Label, Variable]) -> None:
        self._net = net
        self._variable = variable
        self._shown = shown

    def term(self, expression: Expression) -> Term:
        if isinstance(expression, Input):
            return self._input(expression)
        if not isinstance(expression, Call):
            if not math.isfinite(expression):
                raise self._unwritable(f"GeNIe has no number {expression}")
            return Term(number_text(expression, ""), SUM if expression < 0 else ATOM)
        arguments = expression.arguments
        match operation := _NAMES.get(expression.operation, expression.operation):  # type: ignore[arg-type]
            case "+":
                return self._sum(arguments)
            case "*" | "/":
                return Term(operation.join(self.term(each).within(POWER) for each in arguments), PRODUCT)
            case "**":
                return Term("^".join(self.term(each).within(ATOM) for each in arguments), POWER)
            case "-":
                return Term(f"-{self.term(arguments[0]).within(ATOM)}", SUM)
            case ">0" | ">=0" | "==0":
                return self._compared(arguments[0], _COMPARISONS[operation])
            case "pick":
                return self._picked(arguments[0], arguments[1:])
            case "truncated_normal" if arguments[3] == math.inf:
                arguments = arguments[:3]
        if operation is SOFTMAX:
            return self._softmax(arguments, 0)
        if operation in _NAMED:
            return Term(f"{_NAMED[str(operation)]}({','.join(self.term(each).text for each in arguments)})")
        if operation not in _BUILT or (operation == "student" and is_random(arguments[0])):
            raise self._unwritable("GeNIe lacks one of its functions")
        return Term(_BUILT[str(operation)].format(*(self.term(each).within(ATOM) for each in arguments)))

    def _unwritable(self, reason: str) -> UnwritableError:
        return UnwritableError(reason, variable=self._variable)

    def _input(self, read: Input) -> Term:
        net = self._net
        v = read.variable
        is_equation = net._nodes[v].expression is not None
        if not read.is_state and v not in net._numeric:
            raise self._unwritable(f"it takes a number from the table of {v!r}")
        if read.is_state and v in net._numeric:
            is_past = ">0" if net.intervals[v].right_closed else ">=0"
            passed = (call(is_past, minus(Input(v), cut)) for cut in net.intervals[v].cuts.tolist())
            return self.term(call("+", 0.0, *passed))
        if is_equation:
            return Term(self._shown[v].name)
        return self._picked(read, list(map(float, range(len(net.states[v])))))

    def _picked(self, position: Expression, values: Sequence[Expression]) -> Term:
        if not (isinstance(position, Input) and self._net._nodes[position.variable].expression is None):
            selector = self.term(position).text
        else:
            v = position.variable
            selector = self._shown[v].name
            if values.count(1.0) == 1 and values.count(0.0) == len(values) - 1:
                return Term(f'{selector}="{self._shown[v].states[values.index(1.0)]}"', COMPARISON)
            if isinstance(node := self._net._nodes[v], NoisyNode):  # the file has its levels falling
                values = [values[self._net.states[v].index(level)] for level in reversed(node.levels)]
        return Term(f"Choose({selector},{','.join(self.term(each).text for each in values)})")

    def _sum(self, terms: Sequence[Expression]) -> Term:
        if len(terms) < 2:
            return self.term(terms[0] if terms else 0.0)
        first, *others = terms
        text = self.term(first).within(SUM)
        for each in others:
            taken = _subtracted(each)
            text += ("+" if taken is None else "-") + self.term(each if taken is None else taken).within(
                PRODUCT
            )
        return Term(text, SUM)

    def _compared(self, margin: Expression, sign: str) -> Term:
        terms = operands(margin, "+") or [margin]
        left = self._sum([each for each in terms if _subtracted(each) is None])
        right = self._sum([taken for each in terms if (taken := _subtracted(each)) is not None])
        return Term(f"{left.within(SUM)}{sign}{right.within(SUM)}", COMPARISON)

    def _softmax(self, scores: Sequence[Expression], position: int) -> Term:
        """As one coin after another."""
        first, *others = scores
        if not others:
            return Term(str(position))
        if len(others) == 1 and not position:
            for no, yes, form in (
                (first, others[0], "Bernoulli({})"),
                (others[0], first, "(1-Bernoulli({}))"),
            ):
                if (p := operands(yes, "log")) and no == call("log1p", call("-", *p)):
                    return Term(form.format(self.term(p[0]).text))
        if any(map(is_random, scores)):
            raise self._unwritable("the scores of its `softmax` are drawn")
        total = call("+", *(call("exp", minus(each, first)) for each in others))
        chance = self.term(call("/", 1.0, call("+", 1.0, total)))
        return Term(f"If(Bernoulli({chance.text}),{position},{self._softmax(others, position + 1).text})")


def _subtracted(term: Expression) -> Expression | None:
    """What a term of a sum takes away, if it has a minus sign."""
    if isinstance(term, float):
        return -term if term < 0 else None
    return next(iter(operands(term, "-")), None)
