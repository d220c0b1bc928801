"""Runs cases of CPython's test suite, and appends "NAME pass|fail|skip" to a file after each.

Usage: cpython_cases.py RESULTS CASE...
"""
import importlib
import sys
import unittest


class Results(unittest.TestResult):
    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path
        self.seen = self.counts()

    def counts(self) -> tuple[int, int]:
        return len(self.errors + self.failures) + len(self.unexpectedSuccesses), len(self.skipped)

    def record(self, names: list[str]) -> None:
        """Judges these cases by what has happened since the last ones."""
        problems, skips = self.counts()
        word = "fail" if problems > self.seen[0] else "skip" if skips > self.seen[1] else "pass"
        self.seen = problems, skips
        # Opened anew each time, as the tests close and count descriptors.
        with open(self.path, "a") as file:
            file.writelines(f"{name} {word}\n" for name in names)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.record([test.id()])


def main(path: str, *names: str) -> None:
    support = importlib.import_module("test.support")
    # test_socketserver asks for the network, but talks only to its own servers on localhost.
    setattr(support, "use_resources", ["network"] if ".test_socketserver." in names[0] else [])
    setattr(support, "verbose", 0)
    results = Results(path)
    unittest.defaultTestLoader.loadTestsFromNames(names).run(results)
    # A fixture of the class or the module has failed, or has skipped the class.
    if results.counts() != results.seen:
        results.record(list(names))
    for test, trace in results.errors + results.failures:
        print(test, trace, file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
