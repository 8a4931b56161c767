"""A run as JUnit XML, which CI services show as tests: one for each gate, model and dataset."""

from xml.etree import ElementTree

from runner.analysis.summary import Analysis
from runner.analysis.wording import number
from runner.report.escaping import printable

_OUTCOMES = {"failed": "failure", "skipped": "skipped"}


def xml_of(analysis: Analysis) -> bytes:
    info = analysis.info
    root = ElementTree.Element("testsuites", name=printable(f"Foldboard: {info.name}"))
    suites: dict[str, ElementTree.Element] = {}

    def case(
        suite: str, name: str, outcome: str | None, text: str, detail: str = "", seconds: float = 0
    ) -> None:
        suite, text = printable(suite), printable(text)
        if suite not in suites:
            suites[suite] = ElementTree.SubElement(
                root, "testsuite", name=suite, timestamp=info.created[:19]
            )
        one = ElementTree.SubElement(
            suites[suite], "testcase", classname=suite, name=printable(name), time=f"{seconds:.3f}"
        )
        inner = ElementTree.SubElement(
            one, outcome or "system-out", {"message": text} if outcome else {}
        )
        inner.text = printable(detail, lines=True) or text

    for gate in info.gates:
        limit = None if gate.limit is None or gate.finding else f"{gate.limit:g}"
        name = " ".join(filter(None, [gate.dataset, gate.metric, gate.kind, limit, gate.finding]))
        case("gates", name or gate.text, _OUTCOMES.get(gate.status), gate.text)
    for dataset, error in info.unread.items():
        case(dataset, "reading the data", "failure", error)
    for leaderboard in analysis.leaderboards:
        for model in leaderboard.models:
            score = model.scores[leaderboard.metric.name]
            seconds = sum(fit.fit_seconds + fit.predict_seconds for fit in model.infos)
            failures = [*model.failures, *filter(None, (s.error for s in model.scores.values()))]
            if failures:
                case(
                    leaderboard.title,
                    model.label,
                    "failure",
                    failures[0].message,
                    failures[0].traceback,
                )
            elif score.mean is None or model.skipped:
                case(leaderboard.title, model.label, "skipped", score.reason)
            else:
                text = f"{leaderboard.metric.name} {number(score.mean)}"
                case(leaderboard.title, model.label, None, text, seconds=seconds)
    for element in (root, *suites.values()):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
