"""Runs in HTCondor's Python: a JSON request in, a JSON answer out."""

import json
import sys

import htcondor2  # It must come first, or classad2 lacks the string list functions.

import classad2


def evaluate(request):
    """The value of each expression, and of Muster's answer to it, both as HTCondor writes them."""
    my, target = classad2.parseOne(request["my"]), classad2.parseOne(request["target"])

    def value(text):
        try:
            expression = classad2.ExprTree(text)
        except classad2.ClassAdException:
            return "syntax error"
        return repr(expression.simplify(my, target))

    return [[value(text) for text in pair] for pair in request["pairs"]]


def canonical(texts):
    """Each expression of an ad file, with HTCondor's spacing."""
    return [repr(classad2.ExprTree(text)) for text in texts]


def events(path):
    found = []
    for event in htcondor2.JobEventLog(path).events(stop_after=0):
        found.append({key: event[key] for key in event if isinstance(event[key], (str, int, float))})
    return found


if __name__ == "__main__":
    questions = {"evaluate": evaluate, "canonical": canonical, "events": events}
    json.dump(questions[sys.argv[1]](json.load(sys.stdin)), sys.stdout)
