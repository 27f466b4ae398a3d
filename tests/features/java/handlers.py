"""Handler factories that the tests' workers load."""

import os
import sys
import time
from pathlib import Path


def make_scripted_handler():
    """Return a handler that executes its text as a command, and returns it with the process id."""
    print("loading")

    def handle(text):
        command, _, argument = text.text.partition(" ")
        print(command, file=sys.stderr, flush=True)
        if command.endswith("-once"):
            if Path(argument).exists():
                return text.text, os.getpid()
            Path(argument).touch()
        if command.startswith("crash"):
            os._exit(3)
        if command.startswith("hang"):
            time.sleep(600)
        if command == "raise":
            raise ValueError("cannot read this")
        if command == "wait":
            time.sleep(float(argument))
        return text.text, os.getpid()

    return handle


def hang_during_startup():
    time.sleep(600)


def make_blocking_java_handler():
    import jpype

    from eventlens.features.java.jvm import start_jvm

    def handle(text):
        Path(text.text).touch()
        jpype.JClass("java.lang.Thread").sleep(600_000)

    start_jvm([])
    return handle


def make_tree_comparison():
    from eventlens.features.java.rst.syntax import SyntaxParser

    syntax = SyntaxParser()

    def handle(text):
        tokens = syntax._tokenizers.getTokenizer(syntax._reader(text.text)).tokenize()
        return str(syntax._pcfg.parse(list(tokens))), str(syntax._pcfg._stanford.parse(tokens))

    return handle


def make_rule_comparison():
    from eventlens.features.java.timex import HeidelTime

    rules = HeidelTime().rules

    def list_names(rule_list):
        return [name for rule in rule_list for name in rule.patterns.values()]

    def handle(text):
        in_java = [r for r in rules._rules if any(p.matcher(text.text).find() for p in r.patterns)]
        return list_names(rules.find_matching_rules(text.text)), list_names(in_java)

    return handle
